#include "client/lib/memory/trimmer.h"

#include "client/lib/memory/lease.h"
#include "proto/base/file.h"
#include "proto/base/thread.h"

#define DEFAULT_IDLE_NS (5 * NS_PER_S)
#define LONGEST_IDLE_NS (UINT64_MAX / 4) /* a longer idle time means never to trim */

void trimmer_init(struct trimmer *trimmer, pthread_mutex_t *lock,
                  const struct remote_context *remote, struct retire_list *retire_list,
                  uint64_t idle_ns)
{
    *trimmer = (struct trimmer){
        .lock = lock,
        .remote = remote,
        .pool = retire_list->pool,
        .retire_list = retire_list,
        .idle_ns = idle_ns ? idle_ns : DEFAULT_IDLE_NS,
        .page_fd = -1,
    };
}

/* ---- The page that the daemon shares ---- */

static bool ensure_page(struct trimmer *trimmer, struct failure *failure)
{
    if (trimmer->page)
        return true;
    trimmer->page_fd = memfd_new_sized("xpud-spare", sizeof *trimmer->page, failure);
    if (trimmer->page_fd >= 0 && !(trimmer->page = spare_page_map(trimmer->page_fd, failure)))
        close_fd(&trimmer->page_fd);
    return trimmer->page != NULL;
}

bool trimmer_before_lease(struct trimmer *trimmer, int *page_fd, struct failure *failure)
{
    if (!ensure_page(trimmer, failure))
        return false;
    *page_fd = take_fd(&trimmer->page_fd);
    return true;
}

void trimmer_after_lease(struct trimmer *trimmer, int page_fd, bool succeeded)
{
    if (succeeded)
        close_fd(&page_fd);
    else if (page_fd >= 0)
        trimmer->page_fd = page_fd;
}

/* Without the thread nobody would answer the daemon's request, so nothing is offered. */
void trimmer_publish(struct trimmer *trimmer)
{
    if (trimmer->started)
        atomic_store_explicit(&trimmer->page->spare_bytes,
                              pool_spare_bytes(trimmer->pool) + trimmer->leaving_bytes,
                              memory_order_relaxed);
}

/* ---- Returning slabs ---- */

void trimmer_note_returned(struct trimmer *trimmer, uint64_t slab_bytes)
{
    trimmer->leaving_bytes -= slab_bytes;
    trimmer_publish(trimmer);
}

/* Returns each slab that `take` removes from the pool. */
static void return_slabs(struct trimmer *trimmer, bool (*take)(struct pool *, struct pool_slab *))
{
    for (struct pool_slab slab; take(trimmer->pool, &slab);) {
        trimmer->leaving_bytes += slab.size;
        pthread_mutex_unlock(trimmer->lock);
        lease_return(trimmer->remote, &slab);
        pthread_mutex_lock(trimmer->lock);
        trimmer_note_returned(trimmer, slab.size);
    }
}

void trimmer_return_empty_slabs(struct trimmer *trimmer)
{
    return_slabs(trimmer, pool_take_empty_slab);
}

void trimmer_retire_object(struct trimmer *trimmer, struct retired_object *retired,
                           uint64_t slab_bytes, void (*release)(struct retired_object *retired))
{
    trimmer->leaving_bytes += slab_bytes;
    retire_object(trimmer->retire_list, retired, release);
    if (trimmer->retire_list->has_batch)
        trimmer_note_free(trimmer);
}

/* ---- The thread, which holds the allocator's lock unless it waits ---- */

/*
 * Waits until the deadline or, if trimmer->asleep, until the next free. Meanwhile it returns the
 * empty slabs whenever the daemon asks for them.
 */
static void serve_daemon_until(struct trimmer *trimmer, uint64_t deadline_ns)
{
    for (;;) {
        /* Read the counter first, so that a request that comes after this ends the wait at once. */
        uint32_t wakeups = atomic_load(&trimmer->page->wakeups);
        if (atomic_exchange(&trimmer->page->wanted, 0)) {
            retire_collect(trimmer->retire_list);
            trimmer_return_empty_slabs(trimmer);
        }
        uint64_t now_ns = monotonic_ns();
        if (trimmer->stopping || (!trimmer->asleep && now_ns >= deadline_ns))
            return;
        uint64_t timeout_ns = trimmer->asleep ? UINT64_MAX : deadline_ns - now_ns;
        pthread_mutex_unlock(trimmer->lock);
        spare_page_wait(trimmer->page, wakeups, timeout_ns);
        pthread_mutex_lock(trimmer->lock);
    }
}

static void *trim_periodically(void *data)
{
    struct trimmer *trimmer = data;
    pthread_mutex_lock(trimmer->lock);
    while (!trimmer->stopping) {
        pool_mark_spare_slabs(trimmer->pool);
        serve_daemon_until(trimmer, monotonic_ns() + trimmer->idle_ns);
        if (trimmer->stopping)
            break;
        retire_collect(trimmer->retire_list);
        return_slabs(trimmer, pool_take_stale_slab);
        trimmer->asleep =
            retire_collect(trimmer->retire_list) && pool_spare_bytes(trimmer->pool) == 0;
        serve_daemon_until(trimmer, 0);
    }
    pthread_mutex_unlock(trimmer->lock);
    return NULL;
}

/* If the thread cannot start, slabs are still returned by xpud_pool_trim and in a shortage. */
void trimmer_note_free(struct trimmer *trimmer)
{
    struct failure ignored;
    if (!trimmer->started && trimmer->idle_ns <= LONGEST_IDLE_NS)
        trimmer->started =
            ensure_page(trimmer, &ignored) &&
            thread_start(&trimmer->thread, "xpud-trim", trim_periodically, trimmer, &ignored);
    trimmer_publish(trimmer);
    if (trimmer->asleep) {
        trimmer->asleep = false;
        spare_page_wake(trimmer->page);
    }
}

void trimmer_stop(struct trimmer *trimmer)
{
    pthread_mutex_lock(trimmer->lock);
    trimmer->stopping = true;
    pthread_mutex_unlock(trimmer->lock);
    if (trimmer->started) {
        spare_page_wake(trimmer->page);
        pthread_join(trimmer->thread, NULL);
    }
    trimmer->started = false;
    spare_page_unmap(trimmer->page);
    close_fd(&trimmer->page_fd);
}
