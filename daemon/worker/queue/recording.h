/*
 * A queue's recordings: lists of steps that a client sends once, and then replays as one job. Steps
 * are kept as the client packed them. The first replay checks them and builds the backend's
 * recording from them, and later replays reuse that. Boundaries divide a recording into parts, each
 * with a backend's recording of its own, and a replay runs one part. So the signals and waits that
 * a client puts between the parts are ordinary jobs, which no driver sees. A queue that times each
 * job has no backend's recordings, and takes the steps from here one by one.
 *
 * A backend's recording holds the modules that its steps launch, and the slabs that their
 * arguments, copies and fills point into. It is closed when the context loses one of those, and the
 * next replay checks the steps again. Its kernels may follow pointers into any other slab, but it
 * does not hold that: CUDA's graphs and the CPU driver's lists keep only the arguments' bytes, and
 * Intel's driver, from 22.43 at the latest, finds the other allocations anew each time that a list
 * runs. grants.h keeps every slab alive for the replays in flight.
 */
#pragma once

#include "daemon/ipc/journal.h"
#include "daemon/worker/queue/step_log.h"
#include "daemon/worker/resources/grants.h"

/* The next step of a replay. */
struct recording_cursor {
    uint32_t number; /* of the recording */
    uint32_t part;   /* the first step of the part that is replayed */
    uint32_t index;
};

struct recordings {
    const struct backend *backend;
    struct backend_queue *backend_queue; /* NULL if the steps are taken one by one */
    const struct grants *grants;
    struct queue_recording *all[LIMIT_QUEUE_RECORDINGS]; /* by number; NULL until one has a step */
    struct step_log log;
    uint64_t compact_at_bytes; /* twice the log's size after it was last compacted */
    bool needs_compaction;     /* the log has grown well beyond that */
    struct failure failure;    /* why a step could not be kept, for every later replay; else OK */
};

/*
 * Sets up a queue's recordings, with the steps that earlier workers logged. Owns `fd`, the memfd
 * that holds `state`. Call recordings_fini even if this fails.
 */
bool recordings_init(struct recordings *recordings, const struct backend *backend,
                     struct backend_queue *backend_queue, const struct grants *grants,
                     struct queue_state *state, int fd, struct failure *failure);

/* Also accepts recordings that are still zeroed. */
void recordings_fini(struct recordings *recordings);

/*
 * Adds or replaces a step. `packed` is the Job that `step` was decoded from, and `end_cursor` is
 * where that ends in the queue's ring. A step has no answer, so a mistake fails the next replay.
 */
void recordings_set_step(struct recordings *recordings, const Xpud__Step *step,
                         const uint8_t *packed, size_t size, uint64_t end_cursor);

/* Saves the steps that were set where the next worker finds them. Call it before their replay. */
void recordings_commit(struct recordings *recordings);

/*
 * Rewrites the log without the steps that have been replaced or discarded. A replay that was sent
 * before the last step could then not be repeated, so every such replay must have ended.
 */
void recordings_compact(struct recordings *recordings);

/*
 * Checks a replay's steps, and builds or updates the backend's recording if need be. `*built`
 * becomes that recording, or NULL if there is none. This calls intake_reset, which frees all
 * decoded messages.
 */
bool recordings_prepare(struct recordings *recordings, struct recording_cursor start,
                        struct backend_recording **built, struct failure *failure);

/*
 * Moves the cursor of a prepared replay past the steps that have nothing to do. False if its part
 * has no more. No step may have been set since the replay was prepared.
 */
bool recordings_find_step(const struct recordings *recordings, struct recording_cursor *cursor);

/* Decodes the step that was found as a job, and checks it as intake_check does. */
bool recordings_check_step(const struct recordings *recordings, struct recording_cursor cursor,
                           struct backend_job *job, struct launch_plan *plan,
                           struct journal_entry *entry, struct failure *failure);

/* Whether a step may call printf, of a recording that recordings_prepare has just built. */
bool recordings_may_print(const struct recordings *recordings, uint32_t number);

/* Closes the backend's recordings that may hold the resource, and keeps their steps. */
void recordings_forget_resource(struct recordings *recordings, const struct resource *resource);
