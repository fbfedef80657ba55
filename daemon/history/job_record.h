/* A job that has ended, as the supervisor hands it to the store and to the metrics. */
#pragma once

#include "proto/job/job.h"

/* Who ran a job, and on which device. The strings may be any valid UTF-8. */
struct job_origin {
    uint64_t client;
    uint32_t pid;
    const char *program;
    const char *tenant;
    uint32_t device; /* the device's index in this run of the daemon */
    const char *device_uuid;
    const char *device_name;
    uint32_t tenant_owner; /* tells apart tenants that have had the same name; see struct tenant */
    uint32_t uid;
};

/* Times are Unix nanoseconds. */
struct job_record {
    const struct job_origin *origin;
    uint64_t queue;
    enum job_kind kind;
    Xpud__Code status;
    const char *kernel; /* NULL unless a known kernel was launched */
    const char *label;  /* the client's own, in valid UTF-8; NULL if it gave none */
    uint64_t global[3];
    uint32_t local[3];
    uint64_t bytes; /* of a copy or fill */
    int64_t submitted_ns;
    bool measured; /* whether started_ns and duration_ns are known */
    int64_t started_ns;
    uint64_t duration_ns;
    uint64_t count; /* 0 for a single job; otherwise the record stands for so many, with no times */
};

/*
 * Whether the record holds only sums: a number of jobs, or with JOB_KIND_BUSY their time together,
 * in `duration_ns`. The history adds it to the summaries, and gives it no row and no percentiles.
 */
static inline bool job_record_is_counted(const struct job_record *record)
{
    return record->count > 0 || record->kind == JOB_KIND_BUSY;
}
