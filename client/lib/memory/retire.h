/*
 * Delays the reuse of freed memory until the jobs that were submitted before the free have ended.
 *
 * A freed block or an unloaded module is first retired. What has been retired is then sealed into a
 * batch, at which moment each queue notes its last job. When all those jobs have ended, the batch
 * is released. There is one batch at a time, so each queue needs only one number. A batch that
 * only stalled queues hold back is released in part (stalls.h), and the rest joins the next one.
 *
 * The allocator's lock is held in all of these functions.
 */
#pragma once

#include "client/lib/memory/stalls.h"
#include "client/lib/pool/pool.h"

/* Embedded in anything that can be retired, other than a block of the pool. */
struct retired_object {
    struct list node;
    struct lifetime lifetime;
    void (*release)(struct retired_object *retired); /* frees the object */
};

struct retire_list {
    struct pool *pool;         /* it lists its own retired blocks */
    struct list queues;        /* the context's open queues */
    struct list runaway_rings; /* of closed queues; see retire_remove_queue */
    struct list retired;       /* objects that are not in the batch yet */
    struct list batch;
    bool has_retired;          /* blocks or objects are waiting for the next batch */
    bool has_retired_counters; /* a counter set is among them, so signals and waits count too */
    bool has_batch;
    bool batch_has_counters;
    uint64_t sealed_tick;
    struct stall_watch stalls;
    uint64_t release_count; /* grows whenever something is released */
};

void retire_init(struct retire_list *list, struct pool *pool);

/*
 * Releases everything, for a context whose queues are all closed. The daemon itself keeps a closed
 * context's memory from reuse while a runaway job runs.
 */
void retire_fini(struct retire_list *list);

/* Makes later batches wait for the queue's jobs. */
void retire_add_queue(struct retire_list *list, xpud_queue *queue);

/*
 * Forgets a queue whose jobs have ended. If one of them timed out and is still on the device, no
 * batch is released until that job has left.
 */
void retire_remove_queue(struct retire_list *list, xpud_queue *queue);

/* Call this for a new object, before any job can use it. */
void retire_note_made(const struct retire_list *list, struct retired_object *object);

/* Retires a block of the pool. Returns false unless a live block starts at `address`. */
bool retire_block(struct retire_list *list, uint64_t address);

/*
 * Retires an object. `release` is called with the allocator's lock held, possibly before this
 * returns.
 */
void retire_object(struct retire_list *list, struct retired_object *retired,
                   void (*release)(struct retired_object *retired));

/* Releases what no job can use any more, without waiting. True if nothing retired is left. */
bool retire_collect(struct retire_list *list);
