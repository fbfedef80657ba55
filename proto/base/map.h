/*
 * A sorted array from 64-bit keys to pointers, for handles and address ranges. Handles only grow,
 * so most insertions append. A zeroed map is empty.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    void *value;
};

struct map {
    struct map_entry *entries;
    size_t count;
    size_t capacity;
};

/* Frees the array, not the values. */
void map_fini(struct map *map);

/* Adds a key that the map does not have yet. Returns false when out of memory. */
bool map_insert(struct map *map, uint64_t key, void *value);

/* Each of these four returns the value that it removed or found, or NULL if there is none. */
void *map_remove(struct map *map, uint64_t key);
void *map_remove_last(struct map *map);
void *map_find(const struct map *map, uint64_t key);
void *map_find_at_or_below(const struct map *map, uint64_t key);

/* How many entries have a key that is at most `key`. */
size_t map_rank(const struct map *map, uint64_t key);
