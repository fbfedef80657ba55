/*
 * One queue: its link to its client, and the record of its jobs in flight. The link is a socket, a
 * ring and a completion page, all made by the supervisor. A client with no ring sends its jobs on
 * the socket, and they are copied into the ring here, so the engine takes every job from a ring.
 *
 * A queue decides nothing about when its jobs start or are given up; daemon/worker/engine/ does.
 */
#pragma once

#include "daemon/ipc/queue_state.h"
#include "daemon/worker/queue/copy_sources.h"
#include "daemon/worker/queue/queue_set.h"
#include "daemon/worker/queue/recording.h"

#define QUEUE_JOBS_IN_FLIGHT 512
#define QUEUE_PENDING_SIGNALS 512

/* Jobs on the device whose end the backend reports as one; see backend.h. */
struct job_span {
    uint32_t job_count; /* 0 once its jobs have been given up */
    bool starts_gated;  /* its first job is `gated` */
    bool is_stepped;    /* it is a replay, whose steps the backend has as spans of their own */
    uint64_t first_sequence;
    uint64_t number;             /* the device's `spans_started`, counting this span */
    struct journal_entry *batch; /* an empty entry for the time of the whole span; or NULL */
};

/* What the oldest span of a queue is doing, as far as the worker can tell. */
enum span_activity {
    ACTIVITY_WAITING,       /* its first job is a launch that has not begun */
    ACTIVITY_TRANSFER,      /* a copy or fill, which may be waiting or running */
    ACTIVITY_MAYBE_RUNNING, /* a kernel with no start stamp, which may be waiting or running */
    ACTIVITY_RUNNING,
};

/* When a job ran on the device. */
struct job_times {
    bool measured;
    int64_t started_ns; /* Unix time */
    uint64_t duration_ns;
};

/* A job that has been taken from the ring, and has not ended. */
struct taken_job {
    struct journal_entry *entry; /* NULL for a job that is not in the history */
    uint64_t sequence;
    uint64_t end_cursor; /* where the ring's next record starts */
    bool gated;          /* it is a launch whose start the driver stamps; see start_gate.h */
    bool is_stepped;     /* it is a replay that engine/stepping.h runs */
};

/* What engine/stepping.h keeps about a queue's replays. */
struct stepping {
    /* The replay that has steps yet to start, if `replay.sequence` is not 0. */
    struct taken_job replay;
    struct recording_cursor next;
    struct failure failure; /* why those steps will not start; or OK */

    /* The steps on the device, oldest first, in a circular buffer. */
    size_t first;
    size_t count;
    struct started_step {
        struct journal_entry *entry; /* NULL once it has its row, as the step that was stopped */
        uint64_t sequence;           /* of its replay */
    } steps[BACKEND_QUEUE_DEPTH];
    uint64_t ended_count;     /* so the oldest step's number is one more */
    uint64_t launch_sequence; /* the last replay of which a launch has started */

    /* About the oldest replay's steps that have ended. */
    struct backend_times times; /* from the start of the first to the end of the last */
    bool was_cut_short;
};

/*
 * A signal that has been taken from the ring, and ends as soon as the job before it has. Later jobs
 * go to the device meanwhile, so a signal leaves no gap there, and does not end a batch.
 */
struct pending_signal {
    uint64_t sequence;
    uint64_t end_cursor;
    struct counter_use use; /* of no counter for a wait that the signal before it satisfies */
};

/* What a deferred job waits for; see engine/waiting.h. */
struct job_wait {
    enum {
        WAIT_NONE,
        WAIT_FOR_QUEUE,   /* job `sequence` of `queue` */
        WAIT_FOR_COUNTER, /* `counter`, of a set */
        WAIT_FOR_HOST,    /* `counter`, which is the ring's own */
    } kind;
    bool begun; /* the jobs before it have ended */
    uint64_t queue;
    uint64_t sequence;
    struct counter_use counter;
    struct counter_wait progress; /* for `counter`, once the wait has begun */
};

/*
 * A job that never goes to the device: a marker, a wait, a job with nothing to do, or one that was
 * refused. Jobs end in order, so its end is deferred until the jobs before it have ended.
 */
struct deferred_job {
    struct taken_job job; /* its sequence is 0 if no job is deferred */
    struct job_wait wait;
    struct counter_use lost_signal; /* the counter to fail, if the job is a refused signal */
    struct failure failure;         /* its code is OK unless the job was refused */
};

/* A queue's time limits, and the clocks that engine/deadline.c runs against them. */
struct job_clocks {
    uint64_t run_limit_ns;  /* for the time that a job has the device */
    uint64_t wait_limit_ns; /* for that time and the job's wait for the device together; 0: none */

    /* For the oldest span on the device. */
    uint64_t running_since_ns;  /* its present job began no later, as far as anyone can tell */
    uint64_t next_job_since_ns; /* when its present job followed another of the same batch */
    uint64_t last_begun;        /* what queue_last_begun said at the last check */
    uint64_t first_seen_ns;     /* when engine/history.c first saw the span, or its step, running */

    /* For a queue with nothing on the device, whose next job the worker does not let start. */
    uint64_t held_back_since_ns; /* 0 if the queue is not in that state */
    uint64_t held_back_cursor;   /* where that job is in the ring */
    bool waited_too_long;        /* that job is to fail when it is taken */

    /* Set when the queue's jobs are given up. */
    uint64_t passed_limit_ns; /* the limit that they passed */
    bool was_running;         /* the oldest was running, and not just waiting for the device */
};

/* What engine/turns.h keeps about a queue. */
struct queue_turns {
    uint32_t running_width; /* of the widest job since the queue last had none on the device */
    uint32_t waiting_width; /* of its next job, if that has to wait for a turn; or 0 */
    uint64_t span_ns;       /* how long its last span or step was the oldest; 0: none yet */
    uint64_t progress_ns;   /* when that ended, or a replay went on after waiting */
};

struct worker_queue {
    struct queue_set *set;
    struct worker_context *context; /* the queue's owner; only the engine follows this pointer */
    uint64_t id;
    Xpud__Priority priority;
    Xpud__Timing timing;
    struct backend_queue *backend_queue;
    struct device_stamp *device_stamp; /* NULL unless its kernels stamp their own start */

    struct channel *channel; /* to the client; NULL once the queue is abandoned */
    struct queue_ring *ring_memory;
    struct queue_file *file;
    struct queue_state *state;    /* points into `file` */
    struct completion_page *page; /* points into `file`; NULL for a client with no ring */
    struct ring jobs;             /* the ring's reading side */
    struct ring socket_jobs;      /* the ring's writing side, for a client with no ring */
    uint64_t last_cursor; /* where the last job ends, once the queue is draining or abandoned */

    struct list active_link; /* in one of the set's `active` lists, or in none */
    struct list parked_link; /* in the set's `counter_waiters`, a queue's `waiters`, or neither */
    struct list waiters;     /* the queues that are parked until a job of this one ends */
    bool closing_noticed;    /* the worker has seen that the client is closing the queue */
    uint64_t cursor_at_closing; /* where the ring ended when it last saw so of any in the context */
    uint64_t round;             /* the engine's round in which the queue last had a visit */
    uint64_t busy_at_ns;        /* when the queue last began or ended a job */

    uint64_t ended;        /* the last job that has ended, well or not */
    uint64_t completed;    /* the last job that succeeded */
    uint64_t ended_cursor; /* where the ring's first record that is still needed starts */
    bool stopped;          /* a job has failed, so all later ones are cancelled */

    /* What is on the device, oldest first. `spans` and `jobs_in_flight` are circular buffers. */
    size_t first_span;
    size_t span_count;
    size_t first_job;
    size_t job_count;
    uint64_t oldest_since_ns; /* when the oldest span became the oldest */
    uint64_t seen_running_ns; /* when a poll last found the oldest span unfinished */
    uint64_t job_ns;          /* engine/pace.c's estimate of a job's duration; 0: none yet */
    struct deferred_job deferred;
    struct job_span spans[BACKEND_QUEUE_DEPTH];
    struct taken_job jobs_in_flight[QUEUE_JOBS_IN_FLIGHT];

    /* The pending signals, oldest first, in a circular buffer. */
    size_t first_signal;
    size_t signal_count;
    struct pending_signal signals[QUEUE_PENDING_SIGNALS];
    struct job_times last_times; /* of the last job that ended, other than a signal */

    struct copy_sources copy_sources;
    struct job_clocks clocks;
    struct printing printing;
    struct recordings recordings;
    struct stepping stepping;
    struct queue_turns turns;
};

/* Loops over the set's active queues. The body may take `item` off its list, but no other queue. */
#define queue_for_each_active(item, set)                                        \
    for (size_t item##_list = 0; item##_list < QUEUE_LIST_COUNT; item##_list++) \
        list_for_each (item, &(set)->active[item##_list], struct worker_queue, active_link)

/* Whether engine/stepping.h runs the queue's replays, and not the backend. */
static inline bool queue_steps_replays(const struct worker_queue *queue)
{
    return queue->timing == XPUD__TIMING__TIMING_JOBS;
}

/* ---- Opening and closing ---- */

/*
 * Opens a queue whose jobs may name `grants`, and takes the descriptors that it needs from `fds`.
 * Until queue_start, the queue tells its client nothing and runs no job.
 */
struct worker_queue *queue_new(struct queue_set *set, const struct grants *grants,
                               const Xpud__StartQueue *start, struct fd_list *fds,
                               struct failure *failure);

/* Goes on from the checkpoint that the last worker, or for a new queue the supervisor, wrote. */
void queue_start(struct worker_queue *queue);

/* Frees the queue, and tells neither the client nor the supervisor. */
void queue_free(struct worker_queue *queue);

/* Disconnects the client. The engine closes the queue once its jobs have ended or been cancelled.
 */
void queue_abandon(struct worker_queue *queue);

/* Tells the client what it has not heard yet, and says whether another worker could take over. */
bool queue_can_move(struct worker_queue *queue);

/* Whether the queue's jobs are cancelled as they are taken from the ring. */
bool queue_is_cancelling(const struct worker_queue *queue);

/* Puts the queue on the list of those that the engine polls. */
void queue_activate(struct worker_queue *queue);

/* Moves the queue from that list to `waiters`, until it is activated again. */
void queue_park(struct worker_queue *queue, struct list *waiters);

/* Activates the parked queues whose counters have reached their values or have failed. */
void queue_wake_counter_waiters(struct queue_set *set);

/* Drops what the queue has prepared that may hold a resource which its context is losing. */
void queue_forget_resource(struct worker_queue *queue, const struct resource *resource);

/* ---- Jobs in flight ---- */

/* Copies the next packed Job, of at most LIMIT_JOB_BYTES, out of the ring. False if there is none.
 */
bool queue_take_job(struct worker_queue *queue, uint8_t *packed, size_t *size);

/* Makes the queue fail if the worker is lost before job `sequence` has ended. */
void queue_forbid_repeating(struct worker_queue *queue, uint64_t sequence);

/* Frees the ring's room of the recording steps that were taken, unless a job is before them. */
void queue_release_steps(struct worker_queue *queue);

/* The sequence number of the next job that the queue takes. */
uint64_t queue_next_sequence(const struct worker_queue *queue);

/* The last launch or replay that has been stamped as begun. */
uint64_t queue_last_begun(const struct worker_queue *queue);

/* Makes the gate for a launch of job `sequence`. start_gate.h explains `follows_launch`. */
struct start_gate queue_make_gate(const struct worker_queue *queue, uint64_t sequence,
                                  bool follows_launch);

/* Notes that `jobs` have gone to the device as one span. */
void queue_add_span(struct worker_queue *queue, const struct taken_job *jobs, size_t count,
                    struct journal_entry *batch);

/* A job on the device, where index 0 is the oldest. */
struct taken_job *queue_job_in_flight(struct worker_queue *queue, size_t index);

void queue_drop_oldest_jobs(struct worker_queue *queue, size_t count);
void queue_drop_oldest_span(struct worker_queue *queue);

/* A pending signal, where index 0 is the oldest and `signal_count` is the place for a new one. */
struct pending_signal *queue_signal_at(struct worker_queue *queue, size_t index);

/* Forgets the deferred job, and drops its references to counters. */
void queue_clear_deferred(struct worker_queue *queue);

/* The number of the queue's oldest span on the device, or UINT64_MAX if it has none. */
uint64_t queue_oldest_span_number(const struct worker_queue *queue);

/* What the queue's oldest span is doing. The queue must have one. */
enum span_activity queue_activity(const struct worker_queue *queue);

/* Whether the queue may have a kernel running. Otherwise it has only copies and fills, if that. */
bool queue_may_run_kernel(const struct worker_queue *queue);

/* ---- Telling the client ---- */

/*
 * If the queue's job may have printed, collects the text and lets other queues print. Call it after
 * the job has left the device, or was refused by it, and before its end is published.
 */
void queue_finish_printing(struct worker_queue *queue);

/* Publishes the end of the queue's next `count` jobs. `failure` is NULL for success. */
void queue_end_jobs(struct worker_queue *queue, size_t count, uint64_t end_cursor,
                    const struct job_times *times, const struct failure *failure);

/* Makes the next job, whether or not it has been submitted, the one that failed. */
void queue_stop(struct worker_queue *queue, const struct failure *why);

/* Wakes the client if it waits for any of the jobs that have ended so far. */
void queue_announce(struct worker_queue *queue);
