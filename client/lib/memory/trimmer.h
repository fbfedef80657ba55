/*
 * Returns a context's spare slabs to the daemon: each one once it has gone unused for a while, and
 * all at once when the daemon needs memory for another context. For the second case the trimmer
 * shares a page with the daemon (proto/transport/spare_page.h), where it says how much is spare and
 * the daemon asks for it.
 *
 * A program may make no calls for a long time, so a thread does this. The thread starts at the
 * first free, and sleeps while there is nothing to return.
 */
#pragma once

#include <pthread.h>

#include "client/lib/memory/retire.h"
#include "proto/transport/spare_page.h"

struct trimmer {
    pthread_mutex_t *lock; /* the allocator's; it guards all of this struct */
    const struct remote_context *remote;
    struct pool *pool;
    struct retire_list *retire_list;

    uint64_t idle_ns;        /* how long a slab must go unused */
    uint64_t leaving_bytes;  /* of slabs outside the pool that are on their way to the daemon */
    struct spare_page *page; /* NULL until the first lease or free */
    int page_fd;             /* -1 once the daemon has it, or while a lease takes it there */
    pthread_t thread;
    bool started;
    bool asleep; /* the thread has no deadline, and the next free must wake it */
    bool stopping;
};

/* Sets up a trimmer, and starts no thread yet. `idle_ns` is xpud_context_options.idle_trim_ns. */
void trimmer_init(struct trimmer *trimmer, pthread_mutex_t *lock,
                  const struct remote_context *remote, struct retire_list *retire_list,
                  uint64_t idle_ns);

/* Ends the thread. The allocator's lock is not held. */
void trimmer_stop(struct trimmer *trimmer);

/* ---- With the allocator's lock held ---- */

/*
 * The shared page travels to the daemon with the first lease. This sets `*page_fd` to the
 * descriptor that the lease must send along, or to -1. Pass it to trimmer_after_lease.
 */
bool trimmer_before_lease(struct trimmer *trimmer, int *page_fd, struct failure *failure);
void trimmer_after_lease(struct trimmer *trimmer, int page_fd, bool succeeded);

/* Starts or wakes the thread, because something was freed. */
void trimmer_note_free(struct trimmer *trimmer);

/* Tells the daemon how many bytes are spare now. */
void trimmer_publish(struct trimmer *trimmer);

/*
 * Retires an object that holds `slab_bytes` outside the pool, and counts them as spare. `release`
 * must return that memory to the daemon, and then call trimmer_note_returned.
 */
void trimmer_retire_object(struct trimmer *trimmer, struct retired_object *retired,
                           uint64_t slab_bytes, void (*release)(struct retired_object *retired));
void trimmer_note_returned(struct trimmer *trimmer, uint64_t slab_bytes);

/* Returns the pool's empty slabs now, and releases the lock while it asks the daemon. */
void trimmer_return_empty_slabs(struct trimmer *trimmer);
