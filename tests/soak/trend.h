/* Samples of memory and descriptors through a run, and the verdict on whether they stay flat. */
#pragma once

#include "proto/base/failure.h"

#define TREND_SAMPLES 200

/* A new worker hides its predecessor's leaks, so none is killed in this part of a run. */
#define CALM_FROM_PERCENT 35
#define CALM_UNTIL_PERCENT 65

enum measure {
    SUPERVISOR_BYTES,
    SUPERVISOR_PRIVATE_BYTES,
    SUPERVISOR_DESCRIPTORS,
    WORKER_BYTES,
    WORKER_DESCRIPTORS,
    MEASURE_COUNT,
};

/* Evenly spaced over the run. */
struct trend {
    uint64_t samples[TREND_SAMPLES][MEASURE_COUNT];
    size_t count;
};

/* Prints each measure early and late, and fails if one has grown. It needs all the samples. */
bool trend_judge(const struct trend *trend, struct failure *failure);
