#include "client/lib/memory/trimmer.h"

#include "client/lib/memory/allocator.h"
#include "client/lib/memory/retire.h"
#include "proto/base/file.h"
#include "proto/base/thread.h"

#define DEFAULT_IDLE_NS (5 * NS_PER_S)
#define LONGEST_IDLE_NS (UINT64_MAX / 4) /* beyond this it means never */

void trimmer_init(struct trimmer *trimmer, uint64_t idle_ns)
{
    *trimmer = (struct trimmer){.idle_ns = idle_ns ? idle_ns : DEFAULT_IDLE_NS, .page_fd = -1};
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

/* With no thread to answer, nothing is offered. */
void trimmer_publish(xpud_context *context)
{
    struct trimmer *trimmer = &context->trimmer;
    if (trimmer->started)
        atomic_store_explicit(&trimmer->page->spare_bytes,
                              pool_spare_bytes(context->pool) + trimmer->leaving_bytes,
                              memory_order_relaxed);
}

/* ---- The thread, which holds the context's lock unless it waits ---- */

/* Until the deadline, or the next free if there is none. It answers the daemon meanwhile. */
static void wait_until(xpud_context *context, uint64_t deadline_ns)
{
    struct trimmer *trimmer = &context->trimmer;
    for (;;) {
        /* Read first: a request that comes after this keeps the futex from sleeping. */
        uint32_t wakeups = atomic_load(&trimmer->page->wakeups);
        if (atomic_exchange(&trimmer->page->wanted, 0)) {
            retire_collect(context);
            memory_return_empty_slabs(context);
        }
        uint64_t now_ns = monotonic_ns();
        if (trimmer->stopping || (!trimmer->asleep && now_ns >= deadline_ns))
            return;
        uint64_t timeout_ns = trimmer->asleep ? UINT64_MAX : deadline_ns - now_ns;
        pthread_mutex_unlock(&context->lock);
        spare_page_wait(trimmer->page, wakeups, timeout_ns);
        pthread_mutex_lock(&context->lock);
    }
}

static void *trim(void *data)
{
    xpud_context *context = data;
    struct trimmer *trimmer = &context->trimmer;
    pthread_mutex_lock(&context->lock);
    while (!trimmer->stopping) {
        pool_mark_spare_slabs(context->pool);
        wait_until(context, monotonic_ns() + trimmer->idle_ns);
        if (trimmer->stopping)
            break;
        retire_collect(context);
        memory_return_stale_slabs(context);
        trimmer->asleep = retire_collect(context) && pool_spare_bytes(context->pool) == 0;
        wait_until(context, 0);
    }
    pthread_mutex_unlock(&context->lock);
    return NULL;
}

/* If there can be no thread, memory is still given back on request and when it is short. */
void trimmer_note_work(xpud_context *context)
{
    struct trimmer *trimmer = &context->trimmer;
    struct failure ignored;
    if (!trimmer->started && trimmer->idle_ns <= LONGEST_IDLE_NS)
        trimmer->started = ensure_page(trimmer, &ignored) &&
                           thread_start(&trimmer->thread, "xpud-trim", trim, context, &ignored);
    trimmer_publish(context);
    if (trimmer->asleep) {
        trimmer->asleep = false;
        spare_page_wake(trimmer->page);
    }
}

void trimmer_stop(xpud_context *context)
{
    struct trimmer *trimmer = &context->trimmer;
    pthread_mutex_lock(&context->lock);
    trimmer->stopping = true;
    pthread_mutex_unlock(&context->lock);
    if (trimmer->started) {
        spare_page_wake(trimmer->page);
        pthread_join(trimmer->thread, NULL);
    }
    trimmer->started = false;
    spare_page_unmap(trimmer->page);
    close_fd(&trimmer->page_fd);
}
