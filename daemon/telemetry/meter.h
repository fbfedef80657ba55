/*
 * A meter counts what one tenant has done and holds on one device. Both the metrics and the status
 * are read from meters.
 */
#pragma once

#include "daemon/telemetry/histogram.h"
#include "daemon/telemetry/usage.h"

/* Room for every status code. The last index is for codes that have no name. */
#define METER_STATUSES 48

enum meter_value {
    METER_COPIED_BYTES,
    METER_POOL_HITS,
    METER_POOL_MISSES,
    METER_MODULE_HITS,
    METER_MODULE_MISSES,
    METER_RESTARTS,
    METER_COMPETED_NS, /* this and the next two are a `struct turn_totals` */
    METER_WANTED_NS,
    METER_GOT_NS,
    METER_MOVED_OUT_BYTES,
    METER_MOVED_IN_BYTES,

    /* The rest are gauges. Whoever reads them must bring them up to date first. */
    METER_CONTEXTS,
    METER_BUILDS,
    METER_HOST_BYTES,
    METER_DEVICE_BYTES,
    METER_SHARED_BYTES,
    METER_POOLED_BYTES,
    METER_MOVED_BYTES,
    METER_AWAITS_MEMORY,
    METER_SUSPENDED,
    METER_LIMIT_BYTES, /* 0: none */
    METER_VALUE_COUNT,
};

#define METER_FIRST_GAUGE METER_CONTEXTS

struct meter {
    uint32_t device;
    const char *tenant; /* the metrics' label: borrowed, and valid UTF-8 */
    uint64_t values[METER_VALUE_COUNT];
    uint64_t jobs[JOB_KIND_COUNT][METER_STATUSES];
    struct histogram durations[JOB_KIND_COUNT];
    struct histogram waits[JOB_KIND_COUNT];
    struct usage usage;
};

size_t meter_status_index(Xpud__Code code);

/*
 * Counts a job that has ended. It runs for every job, so it looks nothing up and allocates nothing.
 */
void meter_add_job(struct meter *meter, const struct job_record *record);

/*
 * Writes the metrics that are labelled by device and tenant. Sorts `meters`, and adds up those with
 * the same labels.
 */
void meter_write_all(FILE *out, struct meter **meters, size_t count);
