/*
 * Keeps the copies and fills that a queue has on the device safe to repeat. When a worker is lost,
 * the next one runs them all again, in order. That gives the same result unless one overwrote what
 * an earlier one had read, so such a job waits until the earlier ones have ended.
 *
 * A launch or a replay in between makes a new start: if it may have begun, nothing is repeated, and
 * if it has not, nothing behind it has run.
 */
#pragma once

#include "daemon/backend/backend.h"

#define COPY_SOURCE_RANGES 8

/* Zeroed, it is empty. The last range grows to cover those that find no room. */
struct copy_sources {
    size_t count;
    struct address_range {
        uint64_t start;
        uint64_t end;
    } ranges[COPY_SOURCE_RANGES];
    bool hold_back; /* the queue's next job is waiting for the others to end */
};

/* For a queue with nothing on the device. */
void copy_sources_clear(struct copy_sources *sources);

/* Notes a job that is about to go to the device. False if it must wait. */
bool copy_sources_admit(struct copy_sources *sources, const struct backend_job *job);
