/*
 * A context's queues that ended without running all their jobs, for the jobs that wait on them. The
 * supervisor keeps a copy for the next worker.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define REMEMBERED_FAILED_QUEUES 64

/* Zeroed, it is empty. */
struct failed_queues {
    struct {
        uint64_t queue;
        uint64_t completed; /* the last job that it did run */
    } entries[REMEMBERED_FAILED_QUEUES];
    uint64_t count;
    uint64_t forgotten; /* a closed queue up to this id is taken to have failed */
};

void failed_queues_add(struct failed_queues *failed, uint64_t queue, uint64_t completed);

/* For a job of a queue that is no longer open. */
bool failed_queues_job_succeeded(const struct failed_queues *failed, uint64_t queue,
                                 uint64_t sequence);
