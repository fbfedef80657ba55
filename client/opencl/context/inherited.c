#include "client/opencl/context/inherited.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "client/opencl/context/context.h"
#include "proto/base/util.h"

struct inherited_range {
    struct list node;
    cl_context context;
    const char *start;
    bool is_block; /* in `blocks`, and not in `mapped` */
    /* The whole pages that hold the range, and during fork() their copy or MAP_FAILED. */
    void *pages;
    size_t page_bytes;
    void *copy;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list mapped = {&mapped, &mapped};
static struct list blocks = {&blocks, &blocks};
static void *blocks_by_start; /* a tree for tsearch, since a program may have very many */

static int compare_starts(const void *one, const void *other)
{
    uintptr_t first = (uintptr_t)((const struct inherited_range *)one)->start;
    uintptr_t second = (uintptr_t)((const struct inherited_range *)other)->start;
    return (first > second) - (first < second);
}

static void drop_range(struct inherited_range *range)
{
    if (range->is_block)
        tdelete(range, &blocks_by_start, compare_starts);
    list_remove(&range->node);
    free(range);
}

static void for_each_range(void (*visit)(struct inherited_range *))
{
    list_for_each (range, &mapped, struct inherited_range, node)
        visit(range);
    list_for_each (range, &blocks, struct inherited_range, node)
        visit(range);
}

static void make_copy(struct inherited_range *range)
{
    range->copy = mmap(NULL, range->page_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (range->copy != MAP_FAILED)
        memcpy(range->copy, range->pages, range->page_bytes);
}

static void drop_copy(struct inherited_range *range)
{
    if (range->copy != MAP_FAILED)
        munmap(range->copy, range->page_bytes);
}

/* The copy is plain memory, which the child's own children inherit with no help. */
static void place_copy(struct inherited_range *range)
{
    if (range->copy != MAP_FAILED)
        mremap(range->copy, range->page_bytes, range->page_bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
               range->pages);
    drop_range(range);
}

static void copy_before_fork(void)
{
    pthread_mutex_lock(&lock);
    for_each_range(make_copy);
}

static void drop_copies_in_parent(void)
{
    for_each_range(drop_copy);
    pthread_mutex_unlock(&lock);
}

static void place_copies_in_child(void)
{
    for_each_range(place_copy);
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

static void add_range(cl_context context, const void *start, size_t size, bool is_block)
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
                                      .is_block = is_block,
                                      .pages = (char *)start - lead,
                                      .page_bytes = round_up(lead + size, page)};
    pthread_mutex_lock(&lock);
    if (!is_block || tsearch(range, &blocks_by_start, compare_starts))
        list_append(is_block ? &blocks : &mapped, &range->node);
    else
        free(range);
    pthread_mutex_unlock(&lock);
}

void inherited_add(cl_context context, const void *start, size_t size)
{
    add_range(context, start, size, false);
}

void inherited_add_block(cl_context context, const void *start, size_t size)
{
    add_range(context, start, size, true);
}

void inherited_remove(const void *start)
{
    struct inherited_range *latest = NULL;
    pthread_mutex_lock(&lock);
    list_for_each (range, &mapped, struct inherited_range, node) {
        if (range->start == start)
            latest = range;
    }
    if (latest)
        drop_range(latest);
    pthread_mutex_unlock(&lock);
}

static void drop_within(struct list *ranges, cl_context context, const void *start, size_t size)
{
    list_for_each (range, ranges, struct inherited_range, node) {
        if (range->context == context && (uintptr_t)range->start - (uintptr_t)start < size)
            drop_range(range);
    }
}

void inherited_remove_block(cl_context context, const void *start, size_t size)
{
    const struct inherited_range key = {.start = start};
    pthread_mutex_lock(&lock);
    drop_within(&mapped, context, start, size);
    struct inherited_range **found = tfind(&key, &blocks_by_start, compare_starts);
    if (found)
        drop_range(*found);
    pthread_mutex_unlock(&lock);
}

void inherited_remove_context(cl_context context)
{
    pthread_mutex_lock(&lock);
    drop_within(&mapped, context, NULL, SIZE_MAX);
    drop_within(&blocks, context, NULL, SIZE_MAX);
    pthread_mutex_unlock(&lock);
}
