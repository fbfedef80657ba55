/* The totals of one client's jobs, or of one tenant's on a device. A zeroed one is empty. */
#pragma once

#include "daemon/history/job_record.h"
#include "daemon/telemetry/busy_time.h"

/* The jobs that have not ended. Whoever reads this must bring it up to date first. */
struct load {
    uint64_t running_jobs;
    uint64_t waiting_jobs;
    uint64_t longest_ns;        /* for how long the oldest of the running jobs has run */
    const char *longest_kernel; /* that job's, borrowed; or NULL */
};

struct usage {
    struct load load;
    uint64_t jobs;
    uint64_t failed_jobs;
    uint64_t measured;
    uint64_t wait_ns;
    struct busy_time busy;
};

/*
 * Counts a job. If it was measured, its start must not be negative and its end must fit in 63 bits.
 */
void usage_add(struct usage *usage, const struct job_record *record);

/* How long a measured job waited, from its submission to its start. */
uint64_t usage_wait_ns(const struct job_record *record);

Xpud__Usage usage_to_message(const struct usage *usage);
