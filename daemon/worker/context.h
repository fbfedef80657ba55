/* One client's share of a worker: the slabs and modules that its jobs may name, and its queues. */
#pragma once

#include "daemon/worker/resource.h"

/* How many stopped queues a context remembers, for jobs that wait on them. */
#define REMEMBERED_FAILURES 64

struct context {
    struct worker *worker;
    uint64_t id;
    struct job_scope scope;
    struct map slabs;    /* by address */
    struct map modules;  /* by id */
    struct map queues;   /* by id */
    struct list revoked; /* resources that jobs in flight may still use, oldest first */

    /* Closed queues that had not run all their jobs, and the last job that each did run. */
    struct {
        uint64_t queue;
        uint64_t completed;
    } failures[REMEMBERED_FAILURES];
    size_t failure_count;
    uint64_t forgotten_queue; /* a closed queue up to this id is taken to have failed */

    bool closing;
    uint64_t close_command_id;
};

bool context_open(struct worker *worker, uint64_t id, struct failure *failure);
struct context *context_find(struct worker *worker, uint64_t id, struct failure *failure);

/* Drops the jobs that have not begun, and answers the command once the others have ended. */
void context_close(struct context *context, uint64_t command_id);

bool context_grant(struct context *context, struct resource *resource, struct failure *failure);
void context_revoke(struct context *context, struct resource *resource);

/* To be called when jobs have ended or a queue has gone. It may free the context. */
void context_settle(struct context *context);

void context_remember_failure(struct context *context, uint64_t queue, uint64_t completed);

enum job_outcome {
    JOB_PENDING,
    JOB_SUCCEEDED,
    JOB_FAILED,
};

/* For a job of any queue that the context has or had. */
enum job_outcome context_job_outcome(const struct context *context, uint64_t queue_id,
                                     uint64_t sequence);
