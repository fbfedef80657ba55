/*
 * A context's queues that ended without running all their jobs, for the jobs that wait on them. The
 * supervisor keeps a copy for the next worker.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define REMEMBERED_FAILED_QUEUES 64

/* Remembers the latest of those queues. A zeroed struct is empty. */
struct failed_queues {
    struct {
        uint64_t queue;
        uint64_t completed; /* the queue's last job that succeeded */
    } entries[REMEMBERED_FAILED_QUEUES];
    uint64_t count;     /* of all that were ever added */
    uint64_t forgotten; /* the highest id pushed out; unlisted queues up to it count as failed */
};

void failed_queues_add(struct failed_queues *failed, uint64_t queue, uint64_t completed);

/* Whether a job succeeded, of a queue that is no longer open. */
bool failed_queues_job_succeeded(const struct failed_queues *failed, uint64_t queue,
                                 uint64_t sequence);
