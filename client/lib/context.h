/*
 * A context: its pool, and the queues whose jobs may be using that memory.
 *
 * Locks: a context's is taken before a queue's. Neither is held while waiting for a job.
 */
#pragma once

#include <pthread.h>

#include "client/lib/connection.h"
#include "client/lib/pool.h"
#include "proto/job.h"
#include "proto/list.h"

struct xpud_context {
    atomic_size_t refs; /* the program's, and one for each queue and module */
    xpud_connection *connection;
    const struct device *device;
    uint64_t id;
    struct job_scope scope; /* to be used with the lock held */

    pthread_mutex_t lock;
    struct pool *pool;
    struct list queues;

    /* See retire.h. */
    bool has_retired;
    bool has_batch;
    struct list retired_modules;
    struct list batch_modules;
};

xpud_context *context_ref(xpud_context *context);

/* Takes the lock, except in a forked child, where another thread may have held it. */
bool context_lock(xpud_context *context, struct failure *failure);
void context_unlock(xpud_context *context);
