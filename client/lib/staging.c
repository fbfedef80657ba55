#include "client/lib/staging.h"

#include <string.h>
#include <sys/mman.h>

#include "client/lib/memory.h"
#include "client/lib/transfer.h"

/* Small enough to stay in a cache, and for both to fit the pool's smallest slab. */
#define PIECE_BYTES (1U << 20)

struct stage {
    xpud_queue *queue;
    const struct staged_copy *copy;
    size_t piece_count;
    char *blocks[2];
    xpud_event events[2];
};

/* A wild pointer gets an error here, not a crash in memcpy. Pages that are needed get faulted in.
 */
static bool check_plain(const void *pointer, size_t size, bool writing, struct failure *failure)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t start = (uintptr_t)pointer & ~(page - 1);
    uintptr_t end;
    bool usable = !__builtin_add_overflow((uintptr_t)pointer, size, &end) &&
                  msync(address_to_pointer(start), end - start, MS_ASYNC) == 0;
    /* Linux before 5.14 refuses this advice for every page, the stack's too. */
    int advice = writing ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
    if (usable && madvise(address_to_pointer(start), end - start, advice) < 0)
        usable = madvise(address_to_pointer((uintptr_t)&end & ~(page - 1)), 1, advice) < 0;
    return usable ||
           fail(failure, BAD_POINTER,
                "the copy's %s: %zu bytes at %p are neither this context's memory nor "
                "memory that the program can %s",
                writing ? "destination" : "source", size, pointer, writing ? "write" : "read");
}

static size_t piece_size(const struct stage *stage, size_t piece)
{
    return MIN(PIECE_BYTES, stage->copy->size - piece * PIECE_BYTES);
}

static bool wait_for_block(const struct stage *stage, size_t piece, struct failure *failure)
{
    const xpud_event *event = &stage->events[piece % 2];
    return !event->queue ||
           queue_wait_for_job(stage->queue, event->sequence, XPUD_FOREVER, failure);
}

static bool upload(struct stage *stage, struct failure *failure)
{
    for (size_t piece = 0; piece < stage->piece_count; piece++) {
        size_t offset = piece * PIECE_BYTES;
        char *block = stage->blocks[piece % 2];
        if (!wait_for_block(stage, piece, failure))
            return false;
        memcpy(block, (const char *)stage->copy->source + offset, piece_size(stage, piece));
        if (!transfer_copy(stage->queue, (char *)stage->copy->destination + offset, block,
                           piece_size(stage, piece), &stage->events[piece % 2], failure))
            return false;
    }
    return true;
}

static bool fetch(struct stage *stage, size_t piece, struct failure *failure)
{
    return piece >= stage->piece_count ||
           transfer_copy(stage->queue, stage->blocks[piece % 2],
                         (const char *)stage->copy->source + piece * PIECE_BYTES,
                         piece_size(stage, piece), &stage->events[piece % 2], failure);
}

static bool download(struct stage *stage, struct failure *failure)
{
    if (!fetch(stage, 0, failure))
        return false;
    for (size_t piece = 0; piece < stage->piece_count; piece++) {
        if (!fetch(stage, piece + 1, failure) || !wait_for_block(stage, piece, failure))
            return false;
        memcpy((char *)stage->copy->destination + piece * PIECE_BYTES, stage->blocks[piece % 2],
               piece_size(stage, piece));
    }
    return true;
}

static bool copy_in_pieces(xpud_queue *queue, const struct staged_copy *copy, xpud_event *event,
                           struct failure *failure)
{
    struct stage stage = {queue, copy, (copy->size - 1) / PIECE_BYTES + 1, {NULL}, {{0}}};
    size_t block_count = MIN(stage.piece_count, 2);
    bool ok = true;
    for (size_t i = 0; ok && i < block_count; i++) {
        stage.blocks[i] = memory_allocate(queue->context, XPUD_MEMORY_HOST, piece_size(&stage, i),
                                          &(xpud_alloc_options){0}, failure);
        ok = stage.blocks[i] != NULL;
        if (!ok)
            failure_prefix(failure, "cannot get pinned memory to copy through");
    }
    ok = ok && (copy->plain_source ? upload(&stage, failure) : download(&stage, failure));

    struct failure ignored;
    for (size_t i = 0; i < block_count && stage.blocks[i]; i++)
        memory_free(queue->context, stage.blocks[i], &ignored);
    /* The event of one piece among several would pass off its duration as the whole copy's. */
    if (ok && event && stage.piece_count > 1)
        return queue_submit_marker(queue, NULL, event, failure);
    if (ok && event)
        *event = stage.events[0];
    return ok;
}

/* A host task may yet write the source. Other jobs cannot, so an upload need not wait for them. */
static bool wait_for_host_tasks(xpud_queue *queue, struct failure *failure)
{
    uint64_t barrier = queue->last_barrier;
    return barrier == 0 || queue_has_passed(queue, barrier) ||
           queue_wait_for_job(queue, barrier, XPUD_FOREVER, failure);
}

bool staging_copy(xpud_queue *queue, const struct staged_copy *copy, xpud_event *event,
                  struct failure *failure)
{
    if ((copy->plain_destination && !check_plain(copy->destination, copy->size, true, failure)) ||
        (copy->plain_source && !check_plain(copy->source, copy->size, false, failure)) ||
        !queue_check_can_wait(queue, UINT64_MAX, XPUD_FOREVER, failure) ||
        !wait_for_host_tasks(queue, failure))
        return false;
    if (!copy->plain_destination || !copy->plain_source)
        return copy_in_pieces(queue, copy, event, failure);
    if (!queue_wait_for_all(queue, XPUD_FOREVER, failure))
        return false;
    memcpy(copy->destination, copy->source, copy->size);
    return queue_submit_marker(queue, NULL, event, failure);
}
