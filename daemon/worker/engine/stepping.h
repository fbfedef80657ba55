/*
 * Replays a recording step by step, on a queue that times each job. The backend gets the steps in
 * batches, as it gets any jobs, and each step has its own row in the history. To the rest of the
 * engine the replay stays one job and one span, and the queue takes no other job until all of the
 * steps have started.
 */
#pragma once

#include "daemon/worker/queue/queue.h"

/*
 * Starts the first steps of a prepared replay, of which `first` is the first with work to do.
 * False if none started, or the device is lost. `gate` is accepted if that step's start will be
 * stamped.
 */
bool stepping_start(struct worker_queue *queue, const struct taken_job *replay,
                    struct recording_cursor first, struct start_gate *gate,
                    struct failure *failure);

static inline bool stepping_has_more(const struct worker_queue *queue)
{
    return queue->stepping.replay.sequence != 0;
}

/* Whether the queue's only span is a replay that has no step on the device just now. */
static inline bool stepping_is_between_steps(const struct worker_queue *queue)
{
    return stepping_has_more(queue) && queue->span_count == 1 && queue->stepping.count == 0;
}

/* The oldest step on the device, if it belongs to the job `sequence`; or NULL. */
static inline struct started_step *stepping_current_step(struct worker_queue *queue,
                                                         uint64_t sequence)
{
    struct started_step *step = &queue->stepping.steps[queue->stepping.first];
    return queue->stepping.count > 0 && step->sequence == sequence ? step : NULL;
}

/* Starts more steps, and returns whether there was room for any. */
bool stepping_continue(struct worker_queue *queue);

/*
 * Takes the place of the backend's `poll` when the oldest span is the replay `sequence`. If that is
 * done, `failure` says why not all of its steps ran, or its code is OK.
 */
enum backend_progress stepping_poll(struct worker_queue *queue, uint64_t sequence,
                                    struct backend_times *times, struct failure *failure);
