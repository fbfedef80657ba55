/* A Prometheus histogram of durations, from a microsecond to minutes. A zeroed one is empty. */
#pragma once

#include <stdint.h>

#include "daemon/telemetry/exposition.h"

#define HISTOGRAM_BUCKETS 18

struct histogram {
    uint64_t counts[HISTOGRAM_BUCKETS]; /* not cumulative */
    uint64_t count;
    double sum_ns; /* a double, since one false report could wrap an integer */
};

void histogram_add(struct histogram *histogram, uint64_t ns);
void histogram_merge(struct histogram *into, const struct histogram *from);

/* Writes the histogram's series, in seconds. `labels` must have room for one more label, `le`. */
void histogram_write(FILE *out, const char *name, const struct histogram *histogram,
                     struct label *labels, size_t label_count);
