/*
 * Made-up jobs, the same in every run. Sixteen clients of eight tenants run at a time. Each ends
 * after 100 to 2,000 jobs, and uses six of 200 kernels, whose times lie between 5 us and 5 ms.
 * One job in 16 is a copy. Half of the clients give each job a label of its own, a quarter use the
 * same 100,000 labels in turn, and the rest use none.
 */
#pragma once

#include "daemon/history/job_record.h"

#define WORKLOAD_CLIENTS 16
#define WORKLOAD_KERNELS 200

struct workload {
    unsigned short seed[3];
    int64_t time_ns;
    int64_t interval_ns;
    uint64_t last_client;
    uint64_t job_count;
    char label[32];
    struct workload_client {
        struct job_origin origin;
        long jobs_left;
        long first_kernel;
    } clients[WORKLOAD_CLIENTS];
    char kernels[WORKLOAD_KERNELS][32];
};

/* The jobs are evenly spaced over a period that ends now. */
void workload_init(struct workload *workload, uint64_t jobs, int64_t period_ns);

/* The record lasts until the next call. */
struct job_record workload_next(struct workload *workload);
