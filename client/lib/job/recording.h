/*
 * A recording lives in the program alone. Each queue that replays it gets a copy, and then only the
 * steps that have changed. A queue that goes on with a new lane gets all of them again.
 */
#pragma once

#include "client/lib/module/module.h"

struct recorded_step {
    Xpud__Step *message;
    const xpud_kernel *kernel; /* of a launch, whose module it holds */
    uint64_t version;          /* the recording's, when this last changed */
};

struct xpud_recording {
    xpud_context *context;
    uint64_t id; /* never reused in this process */

    pthread_mutex_t lock;
    struct recorded_step *steps;
    uint32_t count;
    uint32_t capacity;
    size_t bytes; /* at least what a worker keeps */
    uint64_t version;
    uint64_t checked_at; /* the context's count of freed blocks when all pointers were good */
};

/* Whether every step's memory is still allocated. Its lock is held. */
bool recording_check(xpud_recording *recording, struct failure *failure);
