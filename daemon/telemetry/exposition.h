/* Writes the Prometheus text format, version 0.0.4. */
#pragma once

#include <stddef.h>
#include <stdio.h>

/* A metric's label. The name is a constant of ours, and is not escaped; the value is any UTF-8. */
struct label {
    const char *name;
    const char *value;
};

/*
 * Writes a metric family's HELP and TYPE lines, which come once, before its samples. `type` is
 * "counter", "gauge" or "histogram".
 */
void exposition_family(FILE *out, const char *name, const char *type, const char *help);

/*
 * Writes one sample. A whole number is written in full, and any other with enough digits to read
 * back the same.
 */
void exposition_sample(FILE *out, const char *name, const struct label *labels, size_t label_count,
                       double value);
