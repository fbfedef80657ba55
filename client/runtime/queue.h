/*
 * The state of a queue: an xpud queue, which is called its backing, and the events that are
 * pending, that is, not retired yet. runtime.h tells how events move through it.
 *
 * The runtime's locks are taken in this order:
 *  1. One queue's `retire_lock`.
 *  2. The lock of the list of contexts.
 *  3. A context's `lock`, which is also the lock of its host events.
 *  4. A queue's `lock`, which is also the lock of its events.
 * Only fork() holds more than one of the last three at a time. They are never held across a call of
 * libxpud, of a driver or of the program, nor while a reference is dropped. So a queue learns about
 * another's events from their atomic fields, and is told of changes through its wakeups.
 */
#pragma once

#include "client/runtime/context.h"

struct runtime_queue {
    atomic_uint refs;
    struct runtime_context *context;
    xpud_context *device;
    xpud_queue_options options;
    struct list node;      /* in the context's `queues`, and guarded by the context's lock */
    struct wakeup changed; /* for waiters: an event, or a dependency of one, has changed */
    struct wakeup work;    /* for the queue's thread */

    atomic_uint dependency_changes; /* counts changes in what its events depend on elsewhere */

    pthread_mutex_t retire_lock; /* held while retiring */
    uint64_t last_ended_ns;      /* when the last profiled event ended; guarded by retire_lock */

    /* Guards the rest. `pending_count` may be read without it. */
    pthread_mutex_t lock;
    xpud_queue *backing;    /* NULL while the queue is dormant and idle */
    unsigned backing_users; /* besides the pending events */
    bool dormant;
    bool inherited; /* by fork() from the parent process, so its events can only fail */

    struct list aside;     /* references to the events that others may pass; see aside.h */
    size_t aside_barriers; /* how many of those no later event may pass */
    unsigned seen_changes; /* `dependency_changes` when `aside` was last looked at */
    struct list held;      /* references to the events that are not submitted yet */
    struct list in_flight; /* references to the submitted ones */
    size_t held_count;
    atomic_size_t pending_count;
    size_t counter_waiters;    /* the pending events whose commands wait for counters */
    uint64_t profiled_serial;  /* of the last profiled event that was submitted */
    unsigned enqueued;         /* counts enqueue calls */
    bool submitting;           /* some thread is submitting the first held event */
    xpud_event last_job;       /* the last job that was submitted; zeros once it is retired */
    xpud_event last_wait;      /* the last counter wait, until it is known to have ended */
    xpud_event last_dependent; /* the last job of the last event that had `device_waits` */

    struct list due_callbacks; /* for the queue's thread to run */
    uint64_t watched_serial;   /* the queue's thread retires the events up to this one */
    bool has_thread;
    bool thread_is_idle;
    pthread_t thread;
};

struct runtime_queue *queue_ref(struct runtime_queue *queue);

/* Accepts NULL. */
void queue_unref(struct runtime_queue *queue);

/*
 * Returns a reference to the context's first queue after `previous` that has pending events, or
 * NULL, and drops the reference to `previous`. Start with NULL. No lock is held.
 */
struct runtime_queue *queue_next_busy(struct runtime_context *context,
                                      struct runtime_queue *previous);

/*
 * Keeps the backing of a submitted event's queue open, so that its jobs can be asked about. Returns
 * false, and keeps nothing, if the event has ended. No lock is held.
 */
bool queue_pin_for_event(const struct runtime_event *event);

/* Undoes queue_pin or queue_pin_for_event, which may close the backing. The lock is not held. */
void queue_unpin(struct runtime_queue *queue);

/* ---- With the queue's lock held ---- */

/* Keeps the backing open until queue_unpin. */
void queue_pin(struct runtime_queue *queue);

/* Puts a pending event at the end of `held`, and numbers it. */
void queue_hold_event(struct runtime_event *event);

/* Returns the first event of a queue's `held` or `in_flight` list, or NULL. */
struct runtime_event *queue_first_of(const struct list *events);

/* Returns the queue's last event that is held or in flight, or NULL. */
struct runtime_event *queue_last_pending(const struct runtime_queue *queue);

/* Sets the state of a queue's event, and leaves the callbacks to the queue's thread. */
void queue_set_event_state(struct runtime_event *event, enum runtime_state state);

/* Marks the first event in flight as running, unless it has failed or the device waits. */
void queue_mark_first_running(struct runtime_queue *queue);

/* Whether the queue is dormant and has nothing left for its thread to do. */
bool queue_is_finished(const struct runtime_queue *queue);
