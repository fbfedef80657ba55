#include "client/opencl/context/inherited.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "client/opencl/context/context.h"
#include "proto/base/util.h"

struct inherited_range {
    struct list node;
    cl_context context;
    const char *start;
    /* The whole pages that hold the range, and during fork() their copy or MAP_FAILED. */
    void *pages;
    size_t page_bytes;
    void *copy;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list ranges = {&ranges, &ranges};

static void drop_range(struct inherited_range *range)
{
    list_remove(&range->node);
    free(range);
}

static void copy_before_fork(void)
{
    pthread_mutex_lock(&lock);
    list_for_each (range, &ranges, struct inherited_range, node) {
        range->copy = mmap(NULL, range->page_bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        if (range->copy != MAP_FAILED)
            memcpy(range->copy, range->pages, range->page_bytes);
    }
}

static void drop_copies_in_parent(void)
{
    list_for_each (range, &ranges, struct inherited_range, node) {
        if (range->copy != MAP_FAILED)
            munmap(range->copy, range->page_bytes);
    }
    pthread_mutex_unlock(&lock);
}

/* The copies are plain memory, which the child's own children inherit with no help. */
static void place_copies_in_child(void)
{
    list_for_each (range, &ranges, struct inherited_range, node) {
        if (range->copy != MAP_FAILED)
            mremap(range->copy, range->page_bytes, range->page_bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
                   range->pages);
        drop_range(range);
    }
    pthread_mutex_unlock(&lock);
}

/*
 * Copying may bring migrating memory back, which needs the locks that libxpud and the runtime take
 * for fork(). This handler is registered after theirs, and so it runs before them.
 */
static void watch_forks(void)
{
    pthread_atfork(copy_before_fork, drop_copies_in_parent, place_copies_in_child);
}

/* Returns how much of the range lies in a block of the context's that the host can read. */
static size_t bytes_in_block(cl_context context, const char *start, size_t size)
{
    for (cl_uint i = 0; i < context->device_count; i++) {
        xpud_pointer_info block = xpud_pointer_query(context->backing[i], start);
        if (block.kind == XPUD_MEMORY_HOST || block.kind == XPUD_MEMORY_SHARED)
            return MIN(size, block.size - (size_t)(start - (const char *)block.base));
    }
    return 0;
}

void inherited_add(cl_context context, const void *start, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    size = bytes_in_block(context, start, size);
    if (size == 0)
        return;
    pthread_once(&once, watch_forks);
    struct inherited_range *range = malloc(sizeof *range);
    if (!range)
        return;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t lead = (uintptr_t)start % page;
    *range = (struct inherited_range){.context = context,
                                      .start = start,
                                      .pages = (char *)start - lead,
                                      .page_bytes = round_up(lead + size, page)};
    pthread_mutex_lock(&lock);
    list_append(&ranges, &range->node);
    pthread_mutex_unlock(&lock);
}

void inherited_remove(const void *start)
{
    struct inherited_range *latest = NULL;
    pthread_mutex_lock(&lock);
    list_for_each (range, &ranges, struct inherited_range, node) {
        if (range->start == start)
            latest = range;
    }
    if (latest)
        drop_range(latest);
    pthread_mutex_unlock(&lock);
}

void inherited_remove_within(cl_context context, const void *start, size_t size)
{
    pthread_mutex_lock(&lock);
    list_for_each (range, &ranges, struct inherited_range, node) {
        if (range->context == context && (uintptr_t)range->start - (uintptr_t)start < size)
            drop_range(range);
    }
    pthread_mutex_unlock(&lock);
}
