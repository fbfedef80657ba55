/*
 * xpud_queue: jobs that run in order, numbered from 1. The jobs travel over a ring connection,
 * which ends when one of them fails. The queue can then reconnect, and the numbering goes on. It
 * remembers which jobs failed on earlier connections, so an event keeps its outcome for as long as
 * the queue lives.
 *
 * submit.h puts jobs into a queue, and wait.h tells how they ended.
 */
#pragma once

#include "client/lib/pool/lifetime.h"
#include "client/lib/queue/notifier.h"
#include "client/lib/queue/output.h"
#include "client/lib/queue/replay_cache.h"
#include "client/lib/queue/ring_connection.h"
#include "client/lib/queue/staging_area.h"
#include "client/lib/queue/task.h"

/* The jobs, from `first` to `last`, that an ended ring connection did not complete. */
struct failed_jobs {
    uint64_t first;
    uint64_t last;
    bool first_is_cause; /* the first failed and cancelled the rest; or else all were interrupted */
    Xpud__Code code;
    Xpud__Fault fault;
    char *message;
};

/* A queue's part in the reuse of freed memory; see memory/retire.h and memory/stalls.h. */
struct queue_retire_state {
    struct list node;
    uint64_t last_user;  /* the last job that may use the batch */
    uint64_t last_job;   /* the last job of any kind when the batch was sealed */
    uint64_t known_done; /* the queue has been found to be done with this job */

    bool is_stalled;
    uint64_t passed_tick; /* the queue is done with what was freed up to this tick */
    uint64_t next_tick;   /* and up to this one, once job `next_job` has ended */
    uint64_t next_job;
};

struct xpud_queue {
    xpud_context *context; /* set by xpud_queue_open; code in this folder uses only `remote` */
    const struct remote_context *remote;
    const struct lifetime_clock *clock; /* set by retire_add_queue */
    xpud_queue_options options;
    struct staging_area staging;

    struct queue_retire_state retire; /* guarded by the allocator's lock */

    pthread_mutex_t reconnect_lock; /* held throughout queue_reconnect; taken before `lock` */

    /* Guards the rest. The atomic fields may be read without it. */
    pthread_mutex_t lock;
    struct ring_connection *ring;
    bool ring_abandoned; /* reconnecting has begun, so no job may be submitted */
    bool is_closing;
    _Atomic uint64_t submitted; /* the last job's sequence number */
    uint64_t submitted_at_ns;
    _Atomic uint64_t submitted_at_tick; /* by `clock` */
    _Atomic uint64_t last_barrier;      /* the last job that is a host task or a wait */
    _Atomic uint64_t last_memory_job; /* the last job but for signals and waits for counter sets */
    char label[LIMIT_LABEL_BYTES + 1];
    struct failed_jobs *failures; /* the oldest first */
    size_t failure_count;
    struct task_runner tasks;
    struct replay_cache replays;
    struct queue_notifier notifier;
    struct kernel_output output;
};

/* Opens a queue in the daemon. `remote` must outlive the queue. */
xpud_queue *queue_new(const struct remote_context *remote, const xpud_queue_options *options,
                      struct failure *failure);

/* Has the worker give up the waits that would keep the queue from closing, also after a reconnect.
 */
void queue_announce_closing(xpud_queue *queue);

/*
 * Frees a queue whose jobs have ended, whose task runner has stopped, and whose staging slabs have
 * been freed.
 */
void queue_free(xpud_queue *queue);

/* Returns a reference to the queue's current ring connection. */
struct ring_connection *queue_get_ring(xpud_queue *queue);

/* Whether job `sequence` has ended, successfully or not, and can no longer touch memory. */
bool queue_is_done_with(xpud_queue *queue, uint64_t sequence);

/*
 * Handles the end of `ring`, which is or was the queue's connection. If no job was in flight, the
 * queue reconnects and the program need not know. Otherwise this fails with the reason why the
 * queue has stopped.
 */
bool queue_resume_if_idle(xpud_queue *queue, struct ring_connection *ring, struct failure *failure);
