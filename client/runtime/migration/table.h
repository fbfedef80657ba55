/*
 * Finds a migrating block by address. A lookup takes no lock, so that a signal handler can make
 * one. The calls that change the table need the migration lock.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Further blocks stay in host pages. */
#define MAX_MIGRATING_BLOCKS 4096

struct migration_block;

struct table_entry {
    char *start;
    size_t size;
    char *host_copy;
    struct migration_block *block; /* valid only while the migration lock is held */
};

/* False if the table is full. */
bool table_add(const struct table_entry *entry);
void table_remove(const void *start);
void table_clear(void);

bool table_is_empty(void);

/* Returns the entry that holds `pointer`, or zeros. */
struct table_entry table_find(const void *pointer);
