/* Writes the Prometheus text format, version 0.0.4. */
#pragma once

#include <stddef.h>
#include <stdio.h>

/* The name is the program's own; the value is any valid UTF-8. */
struct label {
    const char *name;
    const char *value;
};

/* Comes once, before all of the family's samples. `type` is "counter", "gauge" or "histogram". */
void exposition_family(FILE *out, const char *name, const char *type, const char *help);

/* A whole number is written in full, and any other with the digits that read back the same. */
void exposition_sample(FILE *out, const char *name, const struct label *labels, size_t label_count,
                       double value);
