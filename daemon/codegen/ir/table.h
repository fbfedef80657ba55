/*
 * A hash table from LLVM's values or types to pointers, for what a pass knows about each. Unlike
 * proto/base/map.h it stays quick with many keys in no order. A zeroed table is empty.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct ir_table_slot {
    const void *key;
    void *value;
};

struct ir_table {
    struct ir_table_slot *slots;
    size_t capacity; /* 0, or a power of two */
    size_t count;
};

/* Adds a key, or replaces its value. False when out of memory. */
bool ir_table_set(struct ir_table *table, const void *key, void *value);

/* NULL if the key is not there. */
void *ir_table_get(const struct ir_table *table, const void *key);

/* Frees the slots, not the values, and leaves the table empty. */
void ir_table_fini(struct ir_table *table);
