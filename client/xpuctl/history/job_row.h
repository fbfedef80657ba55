/* What jobs, profile and trace all need to know of a recorded job. */
#pragma once

#include "client/xpuctl/output/json.h"
#include "client/xpuctl/output/table.h"

/* Whether jobs of this kind have a size in bytes. */
bool job_row_kind_has_bytes(const char *kind);

/* Whether a profile's row of this kind is the time of programs whose jobs were only counted. */
bool job_row_kind_is_busy(const char *kind);

/* A range's size as text, with room for three 64-bit numbers. */
struct extent_text {
    char text[64];
};

/* Formats the global size, as in "640x480", with no trailing ones; empty if it is unknown. */
struct extent_text job_row_global(const Xpud__JobRow *job);
struct extent_text job_row_local(const Xpud__JobRow *job);

/* Adds a cell with a kernel's work-items, or the bytes of a copy or fill. */
void job_row_add_size(struct table *table, const Xpud__JobRow *job);

/* Returns a job as an object with the columns of the database's view `jobs`. */
json_t *job_row_json(const Xpud__JobRow *job);
