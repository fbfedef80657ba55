/*
 * A context: its pool, and the queues whose jobs may be using that memory.
 *
 * Locks: a context's is taken before a queue's. Neither is held while waiting for a job.
 */
#pragma once

#include <pthread.h>

#include "client/lib/connection.h"
#include "client/lib/pool.h"
#include "client/lib/trimmer.h"
#include "proto/job.h"
#include "proto/list.h"
#include "proto/map.h"

struct xpud_context {
    atomic_size_t refs; /* the program's, and one for each queue and module */
    xpud_connection *connection;
    const struct device *device;
    uint64_t id;
    bool no_pinned;         /* $XPUD_NO_PINNED, when it was opened */
    struct job_scope scope; /* to be used with the lock held */

    pthread_mutex_t lock;
    struct pool *pool;
    struct map buffers; /* blocks outside the pool, by address; see buffer.h */
    struct list queues;
    struct trimmer trimmer;

    /* See retire.h. */
    bool has_retired;
    bool has_batch;
    uint64_t released_batches;
    struct list retired;
    struct list batch;
};

/* Takes the lock, except in a forked child, where another thread may have held it. */
bool context_lock(xpud_context *context, struct failure *failure);
void context_unlock(xpud_context *context);
