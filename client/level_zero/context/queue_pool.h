/*
 * A context's runtime queues, which it lends to command queues and immediate lists. Programs make
 * many of those, but opening an xpud queue asks the daemon, and a context may have only so many. So
 * a queue is borrowed at the first command, and goes to another borrower once it is idle.
 */
#pragma once

#include <pthread.h>

#include "client/runtime/runtime.h"

#define QUEUE_POOL_SPARES 8

struct pooled_queue {
    struct runtime_queue *runtime;
    xpud_priority priority;
};

/* A borrower's place in the pool. */
struct queue_lease {
    /* The pool may take an idle queue back whenever the borrower does not hold this lock. */
    pthread_mutex_t lock;
    struct pooled_queue queue; /* its `runtime` is NULL while there is none */
    struct list node;          /* guarded by the pool's lock */
};

struct queue_pool {
    pthread_mutex_t lock; /* taken after a lease's */
    struct list leases;   /* those that have a queue, the oldest first */
    size_t lease_count;
    struct pooled_queue spares[QUEUE_POOL_SPARES];
    size_t spare_count;
};

void queue_pool_init(struct queue_pool *pool);

/* Closes the spare queues. Returns whether those were the last, since none is lent. */
bool queue_pool_close(struct queue_pool *pool);

/* Gives a lease that has no queue one with its priority. The lease's lock is held. */
xpud_status queue_pool_borrow(struct queue_pool *pool, struct runtime_context *context,
                              xpud_context *device, struct queue_lease *lease);

/* Takes the lease's queue, if it has one. Pending commands still run. The lease's lock is held. */
void queue_pool_give_back(struct queue_pool *pool, struct queue_lease *lease);
