/* The one writer of tables: it escapes cells for the terminal, and aligns them. */
#pragma once

#include <stdio.h>

#include "client/xpuctl/output/terminal.h"
#include "proto/base/failure.h"

struct column {
    const char *title;
    enum {
        ALIGN_LEFT,
        ALIGN_RIGHT
    } alignment;
};

struct cell {
    char *text;
    enum tone tone;
};

struct table {
    const struct column *columns;
    size_t column_count;
    struct cell *cells; /* row by row, from the titles on */
    size_t cell_count;
    size_t capacity;
    bool out_of_memory; /* reported by table_print, so that adding a cell needs no check */
};

void table_init(struct table *table, const struct column *columns, size_t count);
void table_fini(struct table *table);

/* Adds the next cell. An empty one is shown as "-". */
void table_add(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Colours the cell that was added last. */
void table_set_tone(struct table *table, enum tone tone);

/* Adds a cell with the local date and time. */
void table_add_time(struct table *table, int64_t unix_ns);

bool table_print(const struct table *table, FILE *out, struct failure *failure);
