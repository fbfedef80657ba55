/*
 * xpud_recording: a list of checked launches, copies, fills, signals and waits, kept in this
 * process. Each change raises the recording's version, which lets replay.c send a worker only the
 * steps that it lacks.
 */
#pragma once

#include "client/lib/context/counters.h"
#include "client/lib/module/module.h"

struct recorded_step {
    Xpud__Step *message;
    const xpud_kernel *kernel; /* NULL unless a launch; holds a reference to its module */
    uint64_t version;          /* the recording's version when this step last changed */

    /* For a signal or a wait. The worker gets a boundary as the step, and a job at each replay. */
    xpud_counters *counters; /* a reference; NULL for other steps */
    Xpud__Job__BodyCase counter_job;
    Xpud__Counter counter;
};

struct xpud_recording {
    xpud_context *context;
    uint64_t id; /* never reused in this process */

    pthread_mutex_t lock; /* guards the rest */
    struct recorded_step *steps;
    uint32_t count;
    uint32_t capacity;
    uint32_t counter_step_count;
    size_t bytes; /* an upper bound on the memory that a worker needs for the steps */
    uint64_t version;
    uint64_t checked_at; /* the allocator's freed_blocks when the pointers were last checked */
};

/* Checks that every step's memory is still allocated. The recording's lock is held. */
bool recording_check(xpud_recording *recording, struct failure *failure);
