#include "client/lib/staging.h"

#include <string.h>
#include <sys/mman.h>

#include "client/lib/memory.h"
#include "client/lib/transfer.h"

#define HALF_BYTES (SLAB_UNIT_BYTES / 2)

/* A piece of a copy, on its way through the slab. */
struct piece {
    size_t offset; /* in the copy */
    size_t size;
    char *room;
    xpud_event event;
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

/* For a job that is only in the way: how it ended is its submitter's business. */
static void wait_until_passed(xpud_queue *queue, uint64_t sequence)
{
    struct failure ignored;
    if (sequence > 0)
        queue_wait_for_job(queue, sequence, XPUD_FOREVER, &ignored);
}

/* Finds room for the piece at `offset`, and submits the device's part of moving it. */
static bool start_piece(xpud_queue *queue, const struct staged_copy *copy, size_t offset,
                        struct piece *piece, struct failure *failure)
{
    struct staging *staging = &queue->staging;
    size_t size = MIN(copy->size - offset, HALF_BYTES);
    if (size > HALF_BYTES - staging->used) {
        staging->half ^= 1;
        staging->used = 0;
        wait_until_passed(queue, staging->last_job[staging->half]);
    }
    *piece = (struct piece){
        offset, size, staging->slab + staging->half * HALF_BYTES + staging->used, {0}};
    staging->used += round_up(size, POOL_MIN_ALIGNMENT);

    char *destination = (char *)copy->destination + offset;
    const char *source = (const char *)copy->source + offset;
    if (copy->plain_source)
        source = memcpy(piece->room, source, size);
    else
        destination = piece->room;
    if (!transfer_copy(queue, destination, source, size, &piece->event, failure))
        return false;
    staging->last_job[staging->half] = piece->event.sequence;
    return true;
}

static bool finish_piece(xpud_queue *queue, const struct staged_copy *copy,
                         const struct piece *piece, struct failure *failure)
{
    if (!copy->plain_destination)
        return true;
    if (!queue_wait_for_job(queue, piece->event.sequence, XPUD_FOREVER, failure))
        return false;
    memcpy((char *)copy->destination + piece->offset, piece->room, piece->size);
    return true;
}

static bool copy_in_pieces(xpud_queue *queue, const struct staged_copy *copy, xpud_event *event,
                           struct failure *failure)
{
    struct staging *staging = &queue->staging;
    const xpud_alloc_options own_slab = {.publishable = true};
    if (!staging->slab && !(staging->slab = memory_allocate(queue->context, XPUD_MEMORY_HOST,
                                                            SLAB_UNIT_BYTES, &own_slab, failure))) {
        failure_prefix(failure, "cannot get pinned memory to copy through");
        return false;
    }
    struct piece piece;
    if (!start_piece(queue, copy, 0, &piece, failure))
        return false;
    for (struct piece next; piece.offset + piece.size < copy->size; piece = next) {
        if (!start_piece(queue, copy, piece.offset + piece.size, &next, failure) ||
            !finish_piece(queue, copy, &piece, failure))
            return false;
    }
    if (!finish_piece(queue, copy, &piece, failure))
        return false;
    /* The event of one piece among several would pass off its duration as the whole copy's. */
    if (event && piece.offset > 0)
        return queue_submit_marker(queue, NULL, event, failure);
    if (event)
        *event = piece.event;
    return true;
}

bool staging_copy(xpud_queue *queue, const struct staged_copy *copy, xpud_event *event,
                  struct failure *failure)
{
    if ((copy->plain_destination && !check_plain(copy->destination, copy->size, true, failure)) ||
        (copy->plain_source && !check_plain(copy->source, copy->size, false, failure)) ||
        !queue_check_can_wait(queue, UINT64_MAX, XPUD_FOREVER, failure))
        return false;
    if (copy->plain_destination && copy->plain_source) {
        if (!queue_wait_for_all(queue, XPUD_FOREVER, failure))
            return false;
        memcpy(copy->destination, copy->source, copy->size);
        return queue_submit_marker(queue, NULL, event, failure);
    }
    /* A host task may yet write the source. Other jobs cannot, so an upload need not wait for them.
     */
    wait_until_passed(queue, queue->last_barrier);
    pthread_mutex_lock(&queue->staging.lock);
    bool ok = copy_in_pieces(queue, copy, event, failure);
    pthread_mutex_unlock(&queue->staging.lock);
    return ok;
}

void staging_fini(xpud_queue *queue)
{
    struct failure ignored;
    if (queue->staging.slab)
        memory_free(queue->context, queue->staging.slab, &ignored);
    pthread_mutex_destroy(&queue->staging.lock);
}
