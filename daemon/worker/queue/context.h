/*
 * One client's share of a worker: the slabs and modules that its jobs may name, and its queues,
 * which it owns. A worker keeps its contexts in a map by id, here called `contexts`.
 */
#pragma once

#include "daemon/ipc/failed_queues.h"
#include "daemon/worker/queue/queue.h"

struct worker_context {
    struct map *contexts; /* the map that holds this context */
    struct queue_set *queue_set;
    uint64_t id;
    struct grants grants;
    struct map queues; /* by id */

    struct failed_queues failed_queues;
    bool paused; /* it is being restored, and a job might wait for a queue that it still lacks */
    bool closing;
    uint64_t close_command_id;
};

/* Adds a context to `contexts`. A paused one starts no job until context_resume. */
bool context_open(struct map *contexts, struct queue_set *queue_set, uint64_t id, bool paused,
                  struct failure *failure);
void context_resume(struct worker_context *context, const struct failed_queues *failed_queues);

/* Finds a context that is not closing. */
struct worker_context *context_find(const struct map *contexts, uint64_t id,
                                    struct failure *failure);

/* Cancels the jobs that have not begun, and answers the command once the others have ended. */
void context_close(struct worker_context *context, uint64_t command_id);

/*
 * Frees the context, and leaves its queues for another worker to take over. Returns false, and
 * frees nothing, if a queue has work under way.
 */
bool context_release(struct worker_context *context);

/* Takes the descriptors that the queue needs from `fds`. */
bool context_open_queue(struct worker_context *context, const Xpud__StartQueue *start,
                        struct fd_list *fds, struct failure *failure);

/* Frees an abandoned queue whose jobs have all ended, and tells the supervisor. */
void context_close_queue(struct worker_context *context, struct worker_queue *queue);

/* Takes a slab or a module from the context. See grants.h for when it is really given up. */
void context_revoke(struct worker_context *context, struct resource *resource);

/*
 * Gives up the revoked resources that no job can use any more, and frees a closing context that has
 * no queue left. Call it when jobs have ended or a queue has gone.
 */
void context_clean_up(struct worker_context *context);

enum job_outcome {
    JOB_PENDING,
    JOB_SUCCEEDED,
    JOB_FAILED,
};

/* How a job has ended, of any queue that the context has or had. */
enum job_outcome context_job_outcome(const struct worker_context *context, uint64_t queue_id,
                                     uint64_t sequence);
