/*
 * The counts and times of a set of jobs. The writer keeps them for each summary, and the reader for
 * each row of a profile.
 */
#pragma once

#include "daemon/history/sketch.h"
#include "proto/base/util.h"

/* A zeroed struct counts no jobs. */
struct job_totals {
    int64_t count;
    int64_t bytes;
    int64_t measured; /* how many have times; the rest counts only those */
    int64_t total_ns; /* and the busy time of jobs that were only counted */
    int64_t max_ns;
    int64_t wait_total_ns;
    struct sketch run;
    struct sketch wait;
};

/* Counts and totals stop at the largest integer of SQLite. */
static inline int64_t add_saturating(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

/*
 * Adds one measured job's times. Returns false when out of memory, which cannot happen after
 * sketch_reserve on both sketches.
 */
static inline bool totals_add_times(struct job_totals *totals, int64_t run_ns, int64_t wait_ns)
{
    totals->measured = add_saturating(totals->measured, 1);
    totals->total_ns = add_saturating(totals->total_ns, run_ns);
    totals->max_ns = MAX(totals->max_ns, run_ns);
    totals->wait_total_ns = add_saturating(totals->wait_total_ns, wait_ns);
    return sketch_add(&totals->run, run_ns) && sketch_add(&totals->wait, wait_ns);
}

/* The heap memory that the two sketches take. */
static inline size_t totals_held_bytes(const struct job_totals *totals)
{
    return sketch_bytes(&totals->run) + sketch_bytes(&totals->wait);
}

static inline void totals_fini(struct job_totals *totals)
{
    sketch_fini(&totals->run);
    sketch_fini(&totals->wait);
}
