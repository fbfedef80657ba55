/* Keeps the largest of the entries that it is offered. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Of two entries with the same value, the one with the larger id is larger. */
struct top_entry {
    int64_t value;
    int64_t id;
};

struct top_list {
    struct top_entry *entries; /* a heap with the smallest first, until top_list_sort */
    size_t count;
    size_t capacity;
};

static inline bool top_entry_is_less(struct top_entry a, struct top_entry b)
{
    return a.value < b.value || (a.value == b.value && a.id < b.id);
}

/* The capacity is at least 1. Returns false when out of memory. */
bool top_list_init(struct top_list *list, size_t capacity);
void top_list_fini(struct top_list *list);

void top_list_offer(struct top_list *list, struct top_entry entry);

/* Puts the largest entry first. Nothing may be offered afterwards. */
void top_list_sort(struct top_list *list);
