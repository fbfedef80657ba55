/* What devices, tenants and clients did between two statuses of one daemon, the busiest first. */
#pragma once

#include "client/xpuctl/status/shares.h"
#include "proto/base/failure.h"

struct activity_row {
    size_t index; /* in the later status's list */
    uint64_t memory_bytes;
    uint64_t jobs;
    uint64_t failed_jobs;
    uint64_t busy_ns; /* at most the interval, for each device that it uses */
    uint64_t wait_ns; /* summed over the measured jobs */
    uint64_t measured;
    struct share_times share; /* of a tenant */

    /* At the time of the later status. */
    uint64_t running_jobs;
    uint64_t waiting_jobs;
    uint64_t longest_running_ns;
    bool ran_throughout; /* one job has been running for the whole interval */
};

struct activity {
    const Xpud__Status *status; /* the later one, whose lists are as long as these */
    uint64_t interval_ns;       /* by the daemon's clock; 0 if there is no earlier status */
    struct activity_row *devices;
    struct activity_row *tenants;
    struct activity_row *clients;
};

/* Compares two statuses, of which `before` may be NULL. Always follow with activity_fini. */
bool activity_init(struct activity *activity, const Xpud__Status *before, const Xpud__Status *after,
                   struct failure *failure);
void activity_fini(struct activity *activity);
