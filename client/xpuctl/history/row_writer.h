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

/* From --json and --csv. Both at once are wrong usage. */
bool format_from_options(const struct cli_options *options, enum format *format,
                         struct failure *failure);

/* Nothing is written before the first row, so that an early failure leaves the output empty. */
struct sheet {
    FILE *out;
    enum format format; /* JSON or CSV */
    bool begun;
};

/* Takes `row` over. */
bool sheet_add(struct sheet *sheet, json_t *row, struct failure *failure);

/* Takes over `sample`, any row, whose keys head a CSV that has none. */
bool sheet_end(struct sheet *sheet, json_t *sample, struct failure *failure);
