/*
 * The pinned slabs through which a queue copies plain memory; job/staging.h does the copying. A
 * queue gets each slab when it first needs it, and keeps it until it closes.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>

#define STAGING_SLABS 4

/* A slab's two halves are used in turn. */
struct staging_slab {
    char *memory;         /* NULL until the slab is needed */
    unsigned half;        /* the half that is being filled: 0 or 1 */
    size_t used;          /* bytes of that half */
    uint64_t last_job[2]; /* the sequence number of the last job that uses each half */
};

struct staging_area {
    pthread_mutex_t lock; /* held for a whole copy; taken before any other lock */
    struct staging_slab slabs[STAGING_SLABS];
};

/* A context's slab for queues that cannot get one. No job uses it while the lock is free. */
struct spare_staging {
    pthread_mutex_t lock;   /* held for a whole copy; taken right after a staging_area's lock */
    _Atomic(char *) memory; /* NULL until it is reserved, and then constant */
};
