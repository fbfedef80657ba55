/*
 * A context: its pool, and the queues whose jobs may be using that memory.
 *
 * Locks: a recording's is taken first, then a context's, then a queue's. None is held while
 * waiting for a job.
 */
#pragma once

#include <pthread.h>

#include "client/lib/connection/connection.h"
#include "client/lib/memory/trimmer.h"
#include "client/lib/pool/pool.h"
#include "proto/base/list.h"
#include "proto/base/map.h"
#include "proto/job/job.h"
#include "proto/transport/spin.h"

struct xpud_context {
    atomic_size_t refs; /* the program's, and one for each queue, module and recording */
    xpud_connection *connection;
    const struct device *device;
    uint64_t id;
    bool no_pinned; /* $XPUD_NO_PINNED, when it was opened */
    enum cores cores;
    size_t copy_threads;    /* for a large copy with plain memory */
    struct job_scope scope; /* to be used with the lock held */

    pthread_mutex_t lock;
    struct pool *pool;
    struct map buffers;         /* blocks outside the pool, by address; see buffer.h */
    uint64_t freed_blocks;      /* a count, so that a recording knows when to check its pointers */
    uint64_t peak_shared_bytes; /* of two heaps together, whose own peaks need not coincide */
    struct list queues;
    struct trimmer trimmer;

    /* See retire.h. */
    bool has_retired;
    bool has_batch;
    uint64_t released_batches;
    struct list retired;
    struct list batch;
    struct list runaway_lanes;
};

/* Takes the lock, except in a forked child, where another thread may have held it. */
bool context_lock(xpud_context *context, struct failure *failure);
void context_unlock(xpud_context *context);
