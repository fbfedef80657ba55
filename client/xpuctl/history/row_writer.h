/*
 * Writes rows as a JSON list or as CSV, one at a time. A row is a flat JSON object, so the function
 * that makes a command's row is the one list of its columns in both formats.
 */
#pragma once

#include <stdio.h>

#include "client/xpuctl/base/options.h"
#include "client/xpuctl/output/json.h"

enum format {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_CSV,
};

/* Chooses the format by --json and --csv. Both at once are wrong usage. */
bool format_from_options(const struct cli_options *options, enum format *format,
                         struct failure *failure);

/* Nothing is written before the first row, so that an early failure leaves the output empty. */
struct row_writer {
    FILE *out;
    enum format format; /* JSON or CSV */
    bool begun;
};

/* Writes a row, and takes over the reference to it. */
bool row_writer_add(struct row_writer *writer, json_t *row, struct failure *failure);

/* Ends the output, and takes over `sample`: any row, whose keys head a CSV that has no rows. */
bool row_writer_end(struct row_writer *writer, json_t *sample, struct failure *failure);
