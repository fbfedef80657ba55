/*
 * Keeps a stalled queue, which waits for a counter for as long as the program likes, from holding
 * back all that its context frees. Its jobs keep only what existed when they were submitted.
 *
 * A kernel may follow a pointer that was written after its launch, so that holds only if the wait
 * outlasts the free. All that the context had submitted must have ended or be stalled too, and the
 * worker must confirm each stall after that.
 *
 * `queues` are the context's, and the allocator's lock is held in all of these functions.
 */
#pragma once

#include "client/lib/queue/queue.h"

struct stall_watch {
    uint64_t next_look_ns;
    uint64_t question; /* what the worker is asked; a new one makes earlier answers void */
    uint64_t progress; /* how many jobs had succeeded when the question was new */
    bool is_answered;
};

/* Starts anew, because a batch has been sealed. */
void stalls_reset(struct stall_watch *watch);

/*
 * Whether each queue has now been found either stalled or done with the batch. This never waits,
 * so it takes several calls to find that, and it is true only once for each stall.
 */
bool stalls_confirm(struct stall_watch *watch, struct list *queues, uint64_t sealed_tick);

/* After stalls_confirm: tests whether the stalled queues can do without a thing. */
lifetime_test_fn stalls_allow_release;
