#include "daemon/codegen/ir/table.h"

#include <stdint.h>
#include <stdlib.h>

#define FIRST_CAPACITY 64
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/* The slot that has the key, or the free one where it belongs. */
static struct ir_table_slot *find_slot(const struct ir_table *table, const void *key)
{
    size_t mask = table->capacity - 1;
    size_t index = ((uintptr_t)key * GOLDEN_RATIO >> 32) & mask;
    while (table->slots[index].key && table->slots[index].key != key)
        index = (index + 1) & mask;
    return &table->slots[index];
}

static bool grow(struct ir_table *table)
{
    struct ir_table larger = *table;
    larger.capacity = table->capacity ? 2 * table->capacity : FIRST_CAPACITY;
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < table->capacity; i++) {
        if (table->slots[i].key)
            *find_slot(&larger, table->slots[i].key) = table->slots[i];
    }
    free(table->slots);
    *table = larger;
    return true;
}

bool ir_table_set(struct ir_table *table, const void *key, void *value)
{
    if (2 * table->count >= table->capacity && !grow(table))
        return false;
    struct ir_table_slot *slot = find_slot(table, key);
    table->count += !slot->key;
    *slot = (struct ir_table_slot){key, value};
    return true;
}

void *ir_table_get(const struct ir_table *table, const void *key)
{
    return table->count ? find_slot(table, key)->value : NULL;
}

void ir_table_fini(struct ir_table *table)
{
    free(table->slots);
    *table = (struct ir_table){0};
}
