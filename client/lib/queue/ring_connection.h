/*
 * A queue's connection to its worker: a ring in shared memory that carries jobs, a completion page
 * on which the worker counts the jobs that have succeeded, and a socket for wake-ups.
 *
 * The connection survives the replacement of a worker. It ends with the first job that fails or is
 * lost, and its queue then goes on with a new connection.
 */
#pragma once

#include "client/lib/connection/remote_context.h"
#include "client/lib/queue/spinner.h"
#include "proto/base/list.h"
#include "proto/transport/queue_memory.h"
#include "proto/transport/queue_output.h"

struct ring_connection {
    atomic_size_t refs; /* the queue's, and one for each thread or task that waits on it */
    /*
     * Dangles once the context is closed, though a task of another context may still wait on this
     * connection. Waiting therefore does not use this field.
     */
    const struct remote_context *remote;
    struct spinner spinner;
    uint64_t id;     /* the daemon's handle */
    uint64_t worker; /* the worker's handle, for asking the daemon why the socket closed */
    int socket;
    struct queue_ring *memory;
    const struct completion_page *page;
    struct queue_output *output;  /* NULL without keep_output; read under the queue's lock */
    _Atomic uint64_t signals_end; /* where the last signal ends in the ring */
    atomic_bool waited_for_stop;  /* a call has already waited for a timed-out job to stop */
    struct list runaway_node;     /* see retire_remove_queue */

    /* Guarded by the queue's lock. */
    struct ring jobs;

    _Atomic uint64_t close_checked_ns; /* when a caller that polls last looked at the socket */
    _Atomic bool known_closed;         /* what it found then */
};

/* Asks the daemon for a connection, whose first job will be the one after `last_sequence`. */
struct ring_connection *ring_connection_open(const struct remote_context *remote,
                                             uint64_t last_sequence,
                                             const xpud_queue_options *options,
                                             struct failure *failure);
struct ring_connection *ring_connection_ref(struct ring_connection *ring);
void ring_connection_unref(struct ring_connection *ring);

/* Lets the worker see the jobs that are written, and wakes it if it sleeps. */
void ring_connection_publish(struct ring_connection *ring);

/* Ends the worker's wait for the host task that is job `sequence`. */
void ring_connection_end_task(struct ring_connection *ring, uint64_t sequence, bool succeeded);

/* Has the worker give up the waits for counters that would keep the queue from closing. */
void ring_connection_announce_closing(struct ring_connection *ring);

/* Has the worker answer `question` in the ring's memory, if a wait for a counter holds it up. */
void ring_connection_ask_if_stalled(struct ring_connection *ring, uint64_t question);

/*
 * For a connection that has ended: waits until the daemon has failed the counters of the signals
 * that were left. Otherwise that could happen after the program has set them anew.
 */
void ring_connection_wait_for_lost_signals(const struct ring_connection *ring);

/* Disconnects from the worker at once, though other threads may still hold references. */
void ring_connection_shut_down(const struct ring_connection *ring);

/* Whether the socket is closed, so that none of these jobs runs any more. Makes a system call. */
bool ring_connection_is_closed(const struct ring_connection *ring);

/* Whether a job has failed or the socket is closed. The count of completed jobs is then final. */
bool ring_connection_has_ended(const struct ring_connection *ring);

/*
 * Whether job `sequence` can no longer touch memory or a counter. To stay cheap this polls the
 * socket at most once a millisecond. The queue's lock is held.
 */
bool ring_connection_is_done_with(struct ring_connection *ring, uint64_t sequence);

/* Waits until job `sequence` succeeds or the connection ends. False if the deadline comes first. */
bool ring_connection_wait(struct ring_connection *ring, uint64_t sequence, uint64_t deadline_ns);

/*
 * Whether there is a runaway job: one that has failed by passing its time limit, but is still on
 * the device and may still write to memory.
 */
bool ring_connection_has_runaway(const struct ring_connection *ring);

/* Blocks until any runaway job has left the device. */
void ring_connection_wait_for_runaway(const struct ring_connection *ring);

/*
 * Fills `failure` with the reason why the connection ended, which may ask the daemon. Returns true
 * if one job failed and cancelled those behind it, and false if all were interrupted alike.
 */
bool ring_connection_explain_end(struct ring_connection *ring, struct failure *failure);
