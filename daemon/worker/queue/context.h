/* One client's share of a worker: the slabs and modules that its jobs may name, and its queues. */
#pragma once

#include "daemon/ipc/failed_queues.h"
#include "daemon/worker/resources/resource.h"

struct context {
    struct worker *worker;
    uint64_t id;
    struct job_scope scope;
    struct map slabs;    /* by address */
    struct map modules;  /* by id */
    struct map queues;   /* by id */
    struct list revoked; /* resources that jobs in flight may still use, oldest first */

    struct failed_queues failed_queues;
    bool paused; /* it is being restored, and a job might wait for a queue that it still lacks */
    bool closing;
    uint64_t close_command_id;
};

bool context_open(struct worker *worker, uint64_t id, bool paused, struct failure *failure);
void context_resume(struct context *context, const struct failed_queues *failed_queues);
struct context *context_find(struct worker *worker, uint64_t id, struct failure *failure);

/* Cancels the jobs that have not begun, and answers the command once the others have ended. */
void context_close(struct context *context, uint64_t command_id);

/* Frees the context, and leaves its queues for another worker. False if one has work under way. */
bool context_release(struct context *context);

bool context_grant(struct context *context, struct resource *resource, struct failure *failure);
void context_revoke(struct context *context, struct resource *resource);

/* To be called when jobs have ended or a queue has gone. It may free the context. */
void context_settle(struct context *context);

enum job_outcome {
    JOB_PENDING,
    JOB_SUCCEEDED,
    JOB_FAILED,
};

/* For a job of any queue that the context has or had. */
enum job_outcome context_job_outcome(const struct context *context, uint64_t queue_id,
                                     uint64_t sequence);
