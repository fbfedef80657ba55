#include "client/lib/job/staging.h"

#include <sys/mman.h>

#include "client/lib/job/transfer.h"
#include "client/lib/queue/submit.h"
#include "client/lib/queue/wait.h"
#include "proto/base/thread.h"

#define HALF_BYTES (SLAB_UNIT_BYTES / 2)

/* A smaller part of a copy is not worth starting a thread for. */
#define LEAST_PART_BYTES (4U << 20)

/* The part of a copy that one thread does. */
struct copy_part {
    xpud_queue *queue;
    struct staging_slab *slab;
    const struct staged_copy *copy;
    size_t start; /* `start` and `end` count bytes of the copy's rows, without the gaps */
    size_t end;
    xpud_event last_event;
    struct failure failure; /* its code is OK unless something went wrong */
};

/* A piece of a part, on its way through the slab. */
struct copy_piece {
    size_t end;              /* counted as copy_part.end is */
    struct region host_part; /* between plain memory and the slab */
    xpud_event event;
};

/*
 * Checks that the program may read or write the range, so that a wild pointer gets an error and not
 * a crash in memcpy. This also faults the pages in.
 */
static bool check_plain(uint64_t address, size_t size, bool writing, struct failure *failure)
{
    const void *pointer = address_to_pointer(address);
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t start = (uintptr_t)pointer & ~(page - 1);
    uintptr_t end;
    bool usable = !__builtin_add_overflow((uintptr_t)pointer, size, &end) &&
                  msync(address_to_pointer(start), end - start, MS_ASYNC) == 0;
    /* Linux before 5.14 lacks this advice. If it fails for our own stack too, ignore it. */
    int advice = writing ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
    if (usable && madvise(address_to_pointer(start), end - start, advice) < 0)
        usable = madvise(address_to_pointer((uintptr_t)&end & ~(page - 1)), 1, advice) < 0;
    return usable ||
           fail(failure, BAD_POINTER,
                "the copy's %s: %zu bytes at %p are neither this context's memory nor "
                "memory that the program can %s",
                writing ? "destination" : "source", size, pointer, writing ? "write" : "read");
}

/*
 * Checks the part's plain source or destination. A gap between rows or slices that could hold a
 * whole page is skipped, since that page need not be mapped.
 */
static bool check_plain_side(const struct copy_part *part, bool writing, struct failure *failure)
{
    const struct region *whole = &part->copy->region;
    const struct region_side *side = writing ? &whole->destination : &whole->source;
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t row_gap = side->row_pitch - whole->row_bytes;
    uint64_t slice_gap = side->slice_pitch - side->row_pitch * whole->rows + row_gap;
    uint64_t most_bytes = row_gap >= page     ? whole->row_bytes
                          : slice_gap >= page ? whole->row_bytes * whole->rows
                                              : UINT64_MAX;
    for (size_t offset = part->start; offset < part->end;) {
        struct region box = region_cut(whole, offset, MIN(most_bytes, part->end - offset));
        side = writing ? &box.destination : &box.source;
        if (!check_plain(side->address, region_extent(&box, side), writing, failure))
            return false;
        offset += region_bytes(&box);
    }
    return true;
}

/* Waits for an earlier job to end. If it failed, that is reported to whoever submitted it. */
static void wait_ignoring_outcome(xpud_queue *queue, uint64_t sequence)
{
    struct failure ignored;
    if (sequence > 0)
        queue_wait_for_job(queue, sequence, XPUD_FOREVER, &ignored);
}

static void *check_part(void *data)
{
    struct copy_part *part = data;
    if (!part->copy->plain_destination || check_plain_side(part, true, &part->failure)) {
        if (part->copy->plain_source)
            check_plain_side(part, false, &part->failure);
    }
    return NULL;
}

/* Finds room for the piece at `offset`, and submits the device's part of moving it. */
static bool start_piece(struct copy_part *part, size_t offset, struct copy_piece *piece)
{
    struct staging_slab *slab = part->slab;
    struct region device_part =
        region_cut(&part->copy->region, offset, MIN(part->end - offset, HALF_BYTES));
    size_t size = region_bytes(&device_part);
    if (size > HALF_BYTES - slab->used) {
        slab->half ^= 1;
        slab->used = 0;
        wait_ignoring_outcome(part->queue, slab->last_job[slab->half]);
    }
    char *room = slab->memory + slab->half * HALF_BYTES + slab->used;
    slab->used += round_up(size, POOL_MIN_ALIGNMENT);

    *piece = (struct copy_piece){.end = offset + size, .host_part = device_part};
    struct region_side packed = region_packed_side(&device_part, (uintptr_t)room);
    if (part->copy->plain_source) {
        piece->host_part.destination = device_part.source = packed;
        region_move(&piece->host_part);
    } else {
        piece->host_part.source = device_part.destination = packed;
    }
    if (!transfer_copy(part->queue, &device_part, &piece->event, &part->failure))
        return false;
    slab->last_job[slab->half] = piece->event.sequence;
    part->last_event = piece->event;
    return true;
}

static bool finish_piece(struct copy_part *part, const struct copy_piece *piece)
{
    if (!part->copy->plain_destination)
        return true;
    if (!queue_wait_for_job(part->queue, piece->event.sequence, XPUD_FOREVER, &part->failure))
        return false;
    region_move(&piece->host_part);
    return true;
}

static bool copy_in_pieces(struct copy_part *part)
{
    struct copy_piece piece;
    if (!start_piece(part, part->start, &piece))
        return false;
    for (struct copy_piece next; piece.end < part->end; piece = next) {
        if (!start_piece(part, piece.end, &next) || !finish_piece(part, &piece))
            return false;
    }
    return finish_piece(part, &piece);
}

static void *run_part(void *data)
{
    struct copy_part *part = data;
    if (copy_in_pieces(part))
        part->failure.code = XPUD__CODE__OK;
    return NULL;
}

/* Calls `run` for each part. This thread takes the first, and any whose thread cannot start. */
static bool run_in_parallel(void *(*run)(void *), struct copy_part *parts, size_t count,
                            struct failure *failure)
{
    pthread_t threads[STAGING_SLABS];
    size_t started = 1;
    while (started < count &&
           thread_start(&threads[started], "xpud-copy", run, &parts[started], failure))
        started++;
    run(&parts[0]);
    for (size_t i = 1; i < count; i++) {
        if (i < started)
            pthread_join(threads[i], NULL);
        else
            run(&parts[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (parts[i].failure.code != XPUD__CODE__OK) {
            *failure = parts[i].failure;
            return false;
        }
    }
    return true;
}

/* Allocates staging slabs until the queue has `wanted`, and returns how many of those it has. */
static size_t ensure_slabs(xpud_queue *queue, size_t wanted, struct failure *failure)
{
    for (size_t i = 0; i < wanted; i++) {
        struct staging_slab *slab = &queue->staging.slabs[i];
        if (!slab->memory && !(slab->memory = allocator_alloc_staging(&queue->context->allocator,
                                                                      SLAB_UNIT_BYTES, failure))) {
            failure_prefix(failure, "cannot get pinned memory to copy through");
            return i;
        }
    }
    return wanted;
}

static void divide_copy(xpud_queue *queue, const struct staged_copy *copy, struct copy_part *parts,
                        size_t count)
{
    size_t size = region_bytes(&copy->region);
    size_t each = count > 1 ? size / count / HALF_BYTES * HALF_BYTES : size;
    for (size_t i = 0; i < count; i++) {
        struct copy_part *part = &parts[i];
        part->queue = queue;
        part->slab = &queue->staging.slabs[i];
        part->copy = copy;
        part->start = i * each;
        part->end = i + 1 < count ? part->start + each : size;
        part->last_event = (xpud_event){0};
        part->failure.code = XPUD__CODE__OK;
    }
}

/* Waits for the queue first, so that other queues never wait for this one's earlier jobs. */
static bool copy_through_spare_slab(struct copy_part *part, struct failure *failure)
{
    struct spare_staging *spare = &part->queue->context->spare_staging;
    struct staging_slab slab = {.memory = spare->memory};
    if (!queue_wait_for_all(part->queue, XPUD_FOREVER, failure))
        return false;
    struct copy_part borrowing = *part;
    borrowing.slab = &slab;
    pthread_mutex_lock(&spare->lock);
    bool ok = run_in_parallel(run_part, &borrowing, 1, failure);
    wait_ignoring_outcome(part->queue, borrowing.last_event.sequence);
    pthread_mutex_unlock(&spare->lock);
    part->last_event = borrowing.last_event;
    return ok;
}

/* Divides the copy among the staging slabs, and runs its parts. The staging lock is held. */
static bool copy_through_slabs(xpud_queue *queue, const struct staged_copy *copy, size_t wanted,
                               xpud_event *event, struct failure *failure)
{
    struct copy_part parts[STAGING_SLABS];
    size_t count = ensure_slabs(queue, wanted, failure);
    if (count == 0 && !queue->context->spare_staging.memory)
        return false;
    divide_copy(queue, copy, parts, MAX(count, 1));
    if (count == 0 ? !copy_through_spare_slab(&parts[0], failure)
                   : !run_in_parallel(run_part, parts, count, failure))
        return false;
    /* With several pieces the event is a marker's, since no piece's duration is the copy's. */
    if (event && region_bytes(&copy->region) > HALF_BYTES)
        return queue_submit_marker(queue, event, failure);
    if (event)
        *event = parts[0].last_event;
    return true;
}

bool staging_copy(xpud_queue *queue, const struct staged_copy *copy, xpud_event *event,
                  struct failure *failure)
{
    struct copy_part parts[STAGING_SLABS];
    size_t size = region_bytes(&copy->region);
    size_t count = MAX(MIN(size / LEAST_PART_BYTES, queue->context->copy_threads), 1);
    divide_copy(queue, copy, parts, count);
    if (!run_in_parallel(check_part, parts, count, failure) ||
        !queue_check_can_wait(queue, UINT64_MAX, XPUD_FOREVER, failure))
        return false;
    if (copy->plain_destination && copy->plain_source) {
        if (!queue_wait_for_all(queue, XPUD_FOREVER, failure))
            return false;
        region_move(&copy->region);
        return queue_submit_marker(queue, event, failure);
    }
    /*
     * A host task, or a job of a queue that this one waits for, may still write the plain source.
     * This queue's own jobs cannot, so an upload need not wait for them.
     */
    wait_ignoring_outcome(queue, queue->last_barrier);
    pthread_mutex_lock(&queue->staging.lock);
    bool ok = copy_through_slabs(queue, copy, count, event, failure);
    pthread_mutex_unlock(&queue->staging.lock);
    return ok;
}
