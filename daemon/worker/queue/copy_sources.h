/*
 * Keeps the copies and fills that a queue has on the device safe to repeat. When a worker is lost,
 * the next one runs them all again, in order. That gives the same result unless one overwrote what
 * an earlier one had read, so such a job waits until the earlier ones have ended.
 *
 * Copies before a launch or a replay no longer count. If that job may have begun, the queue fails
 * and nothing is repeated. If it has not begun, no job behind it has run either.
 */
#pragma once

#include "daemon/backend/backend.h"

#define COPY_SOURCE_RANGES 8

/* The ranges that copies in flight read. When all are in use, the last grows to cover new ones. */
struct copy_sources {
    size_t count;
    struct address_range {
        uint64_t start;
        uint64_t end;
    } ranges[COPY_SOURCE_RANGES];
    bool hold_back; /* the queue's next job is waiting for the others to end */
};

/* Forgets every range. Call it when the queue has nothing on the device. */
void copy_sources_clear(struct copy_sources *sources);

/* Notes a job that is about to go to the device. Returns false if the job must wait instead. */
bool copy_sources_admit(struct copy_sources *sources, const struct backend_job *job);
