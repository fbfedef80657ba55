/*
 * Copies to or from plain memory, such as malloc's, which the worker cannot reach. The data goes in
 * pieces through the two halves of a pinned slab, so that our memcpy in one half overlaps the
 * device's copy in the other. A region's rows are packed in the slab without gaps, so a piece is
 * one job however many rows it has.
 *
 * One core's memcpy is far slower than the bus, so a large copy is divided into parts, each with a
 * thread and a slab of its own.
 */
#pragma once

#include <xpud.h>

#include "proto/job/region.h"

struct staged_copy {
    struct region region;
    bool plain_destination;
    bool plain_source;
};

/*
 * Copies through the queue's staging slabs, and returns once it has finished with the plain memory.
 * The caller has checked any side that is the context's memory.
 */
bool staging_copy(xpud_queue *queue, const struct staged_copy *copy, xpud_event *event,
                  struct failure *failure);
