/*
 * One connection to the workers of a context: a socket, a ring and a completion page. It outlives
 * its workers, and ends with its first failed or lost job; the queue that owns it then goes on with
 * a new one.
 */
#pragma once

#include "client/lib/context/context.h"
#include "proto/transport/queue_memory.h"
#include "proto/transport/queue_output.h"

struct lane {
    atomic_size_t refs;          /* its queue's, and one for each thread that waits on it */
    const xpud_context *context; /* gone, where only another context's wait holds the lane */
    enum cores cores;
    uint64_t id;
    uint64_t worker; /* for asking why it was cut */
    int socket;
    struct queue_ring *ring_memory;
    const struct completion_page *page;
    struct queue_output *output; /* NULL unless the worker keeps it; read under the queue's lock */
    atomic_uint long_waits;      /* how many in a row have outlasted the spinning */
    struct ring jobs;            /* this and the next are under its queue's lock */
    size_t pending_tasks;        /* while there are any, new jobs are written but not published */
    uint64_t cut_checked_ns;     /* and these two */
    bool known_cut;
    atomic_bool waited_for_stop; /* of a job that timed out, so later calls need not */
    struct list node;            /* among its context's, once its queue is closed; see retire.h */
};

/* Asks the daemon. The lane's first job is the one after `last_sequence`. */
struct lane *lane_open(const xpud_context *context, uint64_t last_sequence,
                       const xpud_queue_options *options, struct failure *failure);
struct lane *lane_ref(struct lane *lane);
void lane_unref(struct lane *lane);

/* Lets the worker see the jobs before `cursor`. */
void lane_publish(struct lane *lane, uint64_t cursor);

/* Leaves the worker, though other threads may still hold the lane. */
void lane_cut(const struct lane *lane);

/* Whether the daemon has closed its socket, so that no job of it runs any more. A system call. */
bool lane_is_cut(const struct lane *lane);

/* Whether a job has failed, or the lane is cut. Its count of completed jobs is then final. */
bool lane_has_ended(const struct lane *lane);

/* Whether the job can no longer touch memory. Cheap, so it may be slow to notice a cut. */
bool lane_has_passed(struct lane *lane, uint64_t sequence);

/* Until the job succeeds or the lane ends; false at the deadline. */
bool lane_wait(struct lane *lane, uint64_t sequence, uint64_t deadline_ns);

/* Whether a job that ran past its time limit is still on the device, where it may write to memory.
 */
bool lane_has_runaway(const struct lane *lane);
void lane_wait_until_harmless(const struct lane *lane);

/* Why it ended, which may ask the daemon. True if one job failed, false if all were interrupted. */
bool lane_explain(struct lane *lane, struct failure *failure);
