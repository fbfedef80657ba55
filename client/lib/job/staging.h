/*
 * Copies with plain memory, which the worker cannot reach. They go in pieces through the two halves
 * of a pinned slab, so that our memcpy in one half overlaps the device's copy from the other. One
 * core's memcpy is far slower than the bus, so a large copy is shared out among threads, each with
 * a slab. A queue gets a slab when it first needs it, and keeps it. In a slab a region's rows
 * have no gaps between them, so a piece is one job however many rows it has.
 */
#pragma once

#include <pthread.h>
#include <xpud.h>

#include "proto/job/region.h"

#define STAGING_SLABS 4

struct staging_slab {
    char *memory;
    unsigned half;        /* the one being filled */
    size_t used;          /* of that half */
    uint64_t last_job[2]; /* that uses each half */
};

struct staging {
    pthread_mutex_t lock; /* held for a whole copy; taken before any other */
    struct staging_slab slabs[STAGING_SLABS];
};

struct staged_copy {
    struct region region;
    bool plain_destination;
    bool plain_source;
};

/* The side that is not plain has been checked. */
bool staging_copy(xpud_queue *queue, const struct staged_copy *copy, xpud_event *event,
                  struct failure *failure);

void staging_fini(xpud_queue *queue);
