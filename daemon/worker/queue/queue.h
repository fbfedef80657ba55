/*
 * A queue's link to its client: the socket, the ring and the completion page, which the supervisor
 * has made. A client with no ring sends jobs on the socket, and they are put into a ring here, so
 * that dispatch.c sees only one carrier.
 */
#pragma once

#include "daemon/ipc/queue_state.h"
#include "daemon/worker/engine/deadline.h"
#include "daemon/worker/queue/copy_sources.h"
#include "daemon/worker/queue/recording.h"

#define QUEUE_JOBS_IN_FLIGHT 512

/* Jobs on the device that end together; see backend.h. */
struct span {
    uint32_t job_count; /* 0 once its jobs have been given up */
    bool starts_gated;
    uint64_t first_sequence;
    uint64_t ticket;             /* the worker's count of dispatched spans, with this one */
    struct journal_entry *batch; /* an empty slot for the batch's own time; or NULL */
};

/* In Unix time. */
struct job_times {
    bool measured;
    int64_t started_ns;
    uint64_t duration_ns;
};

/* A job that has been taken from the ring, and has not ended. */
struct taken_job {
    struct journal_entry *entry;
    uint64_t end_cursor; /* where the ring's next record starts */
    bool gated;          /* it is a launch that the driver stamps; see start_gate.h */
};

/* A job that ends without the device, once those before it have. */
struct held_job {
    struct taken_job job; /* its entry is NULL if there is none */
    uint64_t wait_queue;  /* 0, or whose job it waits for */
    uint64_t wait_sequence;
    struct failure failure; /* its code is OK unless the job was refused */
};

struct queue {
    struct context *context;
    uint64_t id;
    Xpud__Priority priority;
    Xpud__Timing timing;
    struct backend_queue *backend_queue;
    struct device_stamp *device_stamp; /* NULL unless its kernels stamp their own start */

    struct channel *channel; /* NULL once the queue is abandoned */
    struct queue_ring *ring_memory;
    struct queue_file *file;
    struct queue_state *state;    /* in that file */
    struct completion_page *page; /* likewise; NULL for a client with no ring */
    struct ring jobs;
    struct ring socket_jobs; /* the writing side, for a client with no ring */
    uint64_t last_cursor;    /* once it is draining or abandoned, where its last job ends */

    struct list active_link;
    uint64_t round;      /* the engine's, when it last had a turn */
    uint64_t busy_at_ns; /* when it last began or ended a job */

    uint64_t ended;        /* the last job that has ended, well or not */
    uint64_t completed;    /* the last that succeeded */
    uint64_t ended_cursor; /* where the ring's first record that is still needed starts */
    bool stopped;

    /* What is on the device, oldest first, in two rings. */
    size_t first_span;
    size_t span_count;
    size_t first_job;
    size_t job_count;
    uint64_t oldest_since_ns; /* since when the oldest span has had the queue to itself */
    uint64_t seen_running_ns;
    uint64_t job_ns; /* see pace.h */
    struct held_job held;
    struct span spans[BACKEND_QUEUE_DEPTH];
    struct taken_job jobs_in_flight[QUEUE_JOBS_IN_FLIGHT];

    struct copy_sources copy_sources;
    struct deadline deadline;
    struct printing printing;
    struct recordings recordings;
};

/* Takes the descriptors that it needs from `fds`. */
bool queue_open(struct context *context, const Xpud__StartQueue *start, struct fd_list *fds,
                struct failure *failure);

/* Leaves the client. The engine closes the queue once all its jobs have ended or been cancelled. */
void queue_abandon(struct queue *queue);
void queue_close(struct queue *queue);

/* Whether another worker could take it over now. */
bool queue_can_move(struct queue *queue);

/* Lets go of it, and tells neither the client nor the supervisor. */
void queue_free(struct queue *queue);

/* Whether its jobs are cancelled as they are taken. */
bool queue_is_cancelling(const struct queue *queue);

/* Puts it on the engine's list. */
void queue_activate(struct queue *queue);

/* Copies out the next packed Job, of at most LIMIT_JOB_BYTES. */
bool queue_take_job(struct queue *queue, uint8_t *packed, size_t *size);

/* After steps of recordings were taken: frees their room in the ring, unless a job is before them.
 */
void queue_release_steps(struct queue *queue);

/* The sequence number of the next job that it takes. */
uint64_t queue_next_sequence(const struct queue *queue);

/* The last launch or replay that has been stamped as begun. */
uint64_t queue_last_begun(const struct queue *queue);

void queue_add_span(struct queue *queue, const struct taken_job *jobs, size_t count,
                    struct journal_entry *batch);
struct taken_job *queue_job_in_flight(struct queue *queue, size_t index); /* 0 is the oldest */
void queue_drop_jobs(struct queue *queue, size_t count);                  /* the oldest */
void queue_drop_span(struct queue *queue);                                /* the oldest */

/* Tells the client how its next jobs ended. `failure` is NULL for success. */
void queue_end_jobs(struct queue *queue, size_t count, uint64_t end_cursor,
                    const struct job_times *times, const struct failure *failure);

/* To be called before the context loses a slab or a module. */
void queue_forget_resources(struct queue *queue);

/* Makes the next job, whether or not it has been submitted, the one that failed. */
void queue_stop(struct queue *queue, const struct failure *why);

/* Wakes the client if it waits for any of the jobs ended so far. */
void queue_announce(struct queue *queue);

/* A ticket, or UINT64_MAX with no job running. */
uint64_t queue_oldest_in_flight(const struct queue *queue);
