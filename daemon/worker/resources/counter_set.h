/* A context's counter set, mapped in the worker. The driver knows nothing of it. */
#pragma once

#include "proto/transport/counter.h"

struct mapped_counters {
    size_t refs; /* its context's grants, and each job that was taken and names it */
    struct counter_memory memory;
};

/* One counter of a set, and the value that a job sets it to or waits for. */
struct counter_use {
    struct mapped_counters *set; /* a reference; NULL for no counter, or for the ring's own */
    struct counter *counter;
    uint64_t value;
};

struct mapped_counters *mapped_counters_new(const int fds[COUNTER_FD_COUNT], uint32_t count,
                                            struct failure *failure);

/* Accepts NULL. */
void mapped_counters_unref(struct mapped_counters *set);

/* Drops the reference, and leaves a use of no counter. */
void counter_use_release(struct counter_use *use);
