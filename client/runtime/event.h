/*
 * An event: the state of one enqueued command, or a host event, which the driver ends itself. A
 * driver may embed it in a larger struct.
 */
#pragma once

#include "client/runtime/command.h"
#include "proto/base/list.h"

struct runtime_context;
struct runtime_queue;

/* The error of an event whose dependency has failed. That alone does not lose the context. */
#define RUNTIME_ERROR_DEPENDENCY ((xpud_status)(XPUD_STATUS_WIDEST - 1))

/* A state only rises. A host event starts as submitted. */
enum runtime_state {
    RUNTIME_HELD,
    RUNTIME_SUBMITTED,
    RUNTIME_RUNNING,
    RUNTIME_ENDED,
};

/* By the host's monotonic clock. */
struct runtime_times {
    uint64_t queued_ns;
    uint64_t submitted_ns;
    uint64_t started_ns;
    uint64_t ended_ns;
};

struct runtime_dependency {
    struct runtime_event *event; /* a reference */
    struct runtime_queue *waiting_queue;
    struct list node; /* in the `dependents` of `event`, and guarded by that event's lock */
    bool linked;      /* `node` was put there */
};

struct runtime_event {
    atomic_uint refs;
    void (*destroy)(struct runtime_event *event);
    struct runtime_context *context;
    struct runtime_queue *queue; /* NULL for a host event */

    /* The driver may set these before it enqueues the event. */
    bool profiled;
    bool skips_waits; /* the queue's order already satisfies the command's counter waits */

    /* Any thread may read these. They are written with the event's lock held, `state` last. */
    _Atomic enum runtime_state state;
    _Atomic xpud_status error;  /* what the event will end with, as far as is known */
    struct runtime_times times; /* valid once a profiled event has ended without an error */

    /* ---- The rest is the runtime's own ---- */

    /* Set by the enqueue call. The command and the dependencies are dropped after retiring. */
    struct runtime_command *command;
    struct runtime_dependency *dependencies;
    uint32_t dependency_count;
    bool waits_for_counters;
    bool behind_counter; /* it, or an event before it in its queue, had a counter wait pending */
    uint64_t serial;     /* numbers the context's events in the order of their enqueue calls */

    /* Set by the thread that submits the event, and fixed from then on. */
    xpud_event job;       /* the job that the event ends with, or zeros for none */
    xpud_event timed_job; /* the last job of the command's `run`, or zeros */
    bool owns_job;        /* false if `job` is an earlier event's */
    bool device_waits;    /* the device was told to wait for a counter or for another queue */
    uint64_t returned_ns; /* when submitting ended; only if profiled */

    /* Guarded by the event's lock. */
    struct list node; /* in its queue's `aside`, `held` or `in_flight` */
    bool is_aside;
    struct list callbacks;
    struct list dependents; /* the dependencies on it that events of other queues have */
};

/* The start of a block from malloc. It is freed once it has run, or together with its event. */
struct runtime_callback {
    enum runtime_state state; /* the state that it waits for */
    /* Runs with no lock held. `failed` tells whether the event had failed when this fell due. */
    void (*run)(struct runtime_callback *callback, struct runtime_event *event, bool failed);

    /* The runtime's own. */
    struct list node;
    struct runtime_event *event; /* a reference, once the callback is due */
    bool failed;
};

/*
 * Initialises an event of `queue`, with one reference, for runtime_enqueue_event. `destroy` frees
 * the struct that holds the event, and is called with no lock held.
 */
void runtime_event_init(struct runtime_event *event, struct runtime_queue *queue,
                        void (*destroy)(struct runtime_event *event));

/* The same for a host event, which runtime_event_end ends. */
void runtime_event_init_host(struct runtime_event *event, struct runtime_context *context,
                             void (*destroy)(struct runtime_event *event));

/* Allocates and initialises an event of `queue`. NULL if malloc fails. */
struct runtime_event *runtime_event_new(struct runtime_queue *queue);

/*
 * Makes room for `count` dependencies, before the event is enqueued. False if malloc fails. Each
 * runtime_event_depend_on then adds one: a host event, or an event that has been enqueued anywhere.
 */
bool runtime_event_reserve_dependencies(struct runtime_event *event, uint32_t count);
void runtime_event_depend_on(struct runtime_event *event, struct runtime_event *other);

/* Both accept NULL. runtime_event_ref returns `event`. */
struct runtime_event *runtime_event_ref(struct runtime_event *event);
void runtime_event_unref(struct runtime_event *event);
