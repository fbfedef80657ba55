/*
 * A queue, as the supervisor knows it: the socket and the memory through which a client and a
 * worker exchange jobs. The supervisor makes them, stays out of the exchange, and holds on to them
 * so that the next worker can take over. daemon/ipc/queue_state.h says how.
 */
#pragma once

#include "daemon/ipc/queue_state.h"
#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker.h"

struct queue {
    struct context *context;
    Xpud__StartQueue settings;
    uint64_t wanted_timeout_ns; /* the limit that its client gave it, or 0 */
    int fds[QUEUE_FD_COUNT];
    size_t fd_count;
    bool in_worker; /* the queue has been sent to its worker's current process */
    struct call resume_call;
    uint64_t begun_on_device; /* its device stamp when its last worker ended; or 0 */
    uint64_t step_on_device;

    /* For backlog.h: the ring's jobs have been counted up to this place, and this job. */
    uint64_t counted_cursor;
    uint64_t counted_sequence;

    /* Processes in a row that died with the job after this one in the driver, and no kernel. */
    uint64_t attempts_after;
    unsigned fatal_attempts;

    struct failed_queue *failed; /* NULL while workers serve it */
};

/* Creates a queue. The caller closes `*client_socket`, and queue_send_start tells the worker. */
struct queue *queue_new(struct context *context, const Xpud__OpenQueue *options, int *client_socket,
                        struct failure *failure);
void queue_send_start(struct queue *queue, struct call *call, call_done_fn *done);

/* Accepts NULL. */
void queue_free(struct queue *queue);

/* Remembers where a queue that its worker has closed stopped, if it had failed. Accepts NULL. */
void queue_note_closed(struct queue *queue);

/* Returns a copy of the queue's shared state. A worker writes that, so it cannot be trusted. */
struct queue_state queue_read_state(const struct queue *queue);

/* Saves the queues' start stamps after a process has ended, while its journal is still open. */
void queue_collect_device_stamps(struct worker *worker);

/* The last launch or replay that has been stamped as begun, in `state` or by a GPU. */
uint64_t queue_last_stamped(const struct queue *queue, const struct queue_state *state);

/* Whether, by `state`, a kernel has begun whose end the worker has not yet seen. */
bool queue_may_be_running_kernel(const struct queue *queue, const struct queue_state *state);

/* Applies a changed job_timeout to the worker's queues, and so to the jobs that already run. */
void queue_update_all_time_limits(const struct worker *worker);

/* Whether any context of the worker has a queue that needs a process. */
bool queue_any_needs_worker(const struct worker *worker);
