/*
 * Copies with plain memory, which the worker cannot reach. They go in pieces through pinned blocks,
 * two at a time, so that our memcpy of one piece overlaps the device's copy of the other.
 */
#pragma once

#include "client/lib/queue.h"

struct staged_copy {
    void *destination;
    const void *source;
    size_t size;
    bool plain_destination;
    bool plain_source;
};

/* The side that is not plain has been checked. */
bool staging_copy(xpud_queue *queue, const struct staged_copy *copy, xpud_event *event,
                  struct failure *failure);
