/* What jobs, profile and trace all need to know of a recorded job. */
#pragma once

#include "client/xpuctl/output/json.h"

/* Whether jobs of this kind have a size in bytes. */
bool job_row_kind_has_bytes(const char *kind);

/* Long enough for three 64-bit numbers. */
struct extent_text {
    char text[64];
};

/* "640x480", with no trailing ones; empty if unknown. */
struct extent_text job_row_global(const Xpud__JobRow *job);
struct extent_text job_row_local(const Xpud__JobRow *job);

/* The columns of the database's view `jobs`. */
json_t *job_row_json(const Xpud__JobRow *job);
