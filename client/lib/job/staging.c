#include "client/lib/job/staging.h"

#include <sys/mman.h>

#include "client/lib/job/transfer.h"
#include "client/lib/memory/allocator.h"
#include "proto/base/thread.h"

#define HALF_BYTES (SLAB_UNIT_BYTES / 2)

/* Less than this is not worth starting a thread for. */
#define LEAST_SHARE_BYTES (4U << 20)

/* The part of a copy that one thread does. */
struct share {
    xpud_queue *queue;
    struct staging_slab *slab;
    const struct staged_copy *copy;
    size_t start; /* these two count the bytes of its rows */
    size_t end;
    xpud_event last_event;
    struct failure failure; /* its code is OK unless something went wrong */
};

/* A piece of a share, on its way through the slab. */
struct piece {
    size_t end;              /* counted as a share's is */
    struct region host_part; /* between plain memory and the slab */
    xpud_event event;
};

/* A wild pointer gets an error here, not a crash in memcpy. Pages that are needed get faulted in.
 */
static bool check_plain(uint64_t address, size_t size, bool writing, struct failure *failure)
{
    const void *pointer = address_to_pointer(address);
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

/* A gap that could hold a whole page is skipped, since that page need not be there. */
static bool check_plain_side(const struct share *share, bool writing, struct failure *failure)
{
    const struct region *whole = &share->copy->region;
    const struct region_side *side = writing ? &whole->destination : &whole->source;
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t row_gap = side->row_pitch - whole->row_bytes;
    uint64_t slice_gap = side->slice_pitch - side->row_pitch * whole->rows + row_gap;
    uint64_t most_bytes = row_gap >= page     ? whole->row_bytes
                          : slice_gap >= page ? whole->row_bytes * whole->rows
                                              : UINT64_MAX;
    for (size_t offset = share->start; offset < share->end;) {
        struct region box = region_cut(whole, offset, MIN(most_bytes, share->end - offset));
        side = writing ? &box.destination : &box.source;
        if (!check_plain(side->address, region_extent(&box, side), writing, failure))
            return false;
        offset += region_bytes(&box);
    }
    return true;
}

/* For a job that is only in the way: how it ended is its submitter's business. */
static void wait_until_passed(xpud_queue *queue, uint64_t sequence)
{
    struct failure ignored;
    if (sequence > 0)
        queue_wait_for_job(queue, sequence, XPUD_FOREVER, &ignored);
}

static void *check_share(void *data)
{
    struct share *share = data;
    if (!share->copy->plain_destination || check_plain_side(share, true, &share->failure)) {
        if (share->copy->plain_source)
            check_plain_side(share, false, &share->failure);
    }
    return NULL;
}

/* Finds room for the piece at `offset`, and submits the device's part of moving it. */
static bool start_piece(struct share *share, size_t offset, struct piece *piece)
{
    struct staging_slab *slab = share->slab;
    struct region device_part =
        region_cut(&share->copy->region, offset, MIN(share->end - offset, HALF_BYTES));
    size_t size = region_bytes(&device_part);
    if (size > HALF_BYTES - slab->used) {
        slab->half ^= 1;
        slab->used = 0;
        wait_until_passed(share->queue, slab->last_job[slab->half]);
    }
    char *room = slab->memory + slab->half * HALF_BYTES + slab->used;
    slab->used += round_up(size, POOL_MIN_ALIGNMENT);

    *piece = (struct piece){.end = offset + size, .host_part = device_part};
    struct region_side packed = region_packed_side(&device_part, (uintptr_t)room);
    if (share->copy->plain_source) {
        piece->host_part.destination = device_part.source = packed;
        region_move(&piece->host_part);
    } else {
        piece->host_part.source = device_part.destination = packed;
    }
    if (!transfer_copy(share->queue, &device_part, &piece->event, &share->failure))
        return false;
    slab->last_job[slab->half] = piece->event.sequence;
    share->last_event = piece->event;
    return true;
}

static bool finish_piece(struct share *share, const struct piece *piece)
{
    if (!share->copy->plain_destination)
        return true;
    if (!queue_wait_for_job(share->queue, piece->event.sequence, XPUD_FOREVER, &share->failure))
        return false;
    region_move(&piece->host_part);
    return true;
}

static bool copy_in_pieces(struct share *share)
{
    struct piece piece;
    if (!start_piece(share, share->start, &piece))
        return false;
    for (struct piece next; piece.end < share->end; piece = next) {
        if (!start_piece(share, piece.end, &next) || !finish_piece(share, &piece))
            return false;
    }
    return finish_piece(share, &piece);
}

static void *copy_share(void *data)
{
    struct share *share = data;
    if (copy_in_pieces(share))
        share->failure.code = XPUD__CODE__OK;
    return NULL;
}

/* The caller does the first share, and any for which there is no thread. */
static bool run_shares(void *(*run)(void *), struct share *shares, size_t count,
                       struct failure *failure)
{
    pthread_t threads[STAGING_SLABS];
    size_t started = 1;
    while (started < count &&
           thread_start(&threads[started], "xpud-copy", run, &shares[started], failure))
        started++;
    run(&shares[0]);
    for (size_t i = 1; i < count; i++) {
        if (i < started)
            pthread_join(threads[i], NULL);
        else
            run(&shares[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (shares[i].failure.code != XPUD__CODE__OK) {
            *failure = shares[i].failure;
            return false;
        }
    }
    return true;
}

/* Returns how many of them the queue has now. */
static size_t get_slabs(xpud_queue *queue, size_t wanted, struct failure *failure)
{
    const xpud_alloc_options own_slab = {.publishable = true};
    for (size_t i = 0; i < wanted; i++) {
        struct staging_slab *slab = &queue->staging.slabs[i];
        if (!slab->memory &&
            !(slab->memory = memory_allocate(queue->context, XPUD_MEMORY_HOST, SLAB_UNIT_BYTES,
                                             &own_slab, failure))) {
            failure_prefix(failure, "cannot get pinned memory to copy through");
            return i;
        }
    }
    return wanted;
}

static void divide(xpud_queue *queue, const struct staged_copy *copy, struct share *shares,
                   size_t count)
{
    size_t size = region_bytes(&copy->region);
    size_t each = count > 1 ? size / count / HALF_BYTES * HALF_BYTES : size;
    for (size_t i = 0; i < count; i++) {
        struct share *share = &shares[i];
        share->queue = queue;
        share->slab = &queue->staging.slabs[i];
        share->copy = copy;
        share->start = i * each;
        share->end = i + 1 < count ? share->start + each : size;
        share->failure.code = XPUD__CODE__OK;
    }
}

/* The staging lock is held. */
static bool copy_through_slabs(xpud_queue *queue, const struct staged_copy *copy, size_t wanted,
                               xpud_event *event, struct failure *failure)
{
    struct share shares[STAGING_SLABS];
    size_t count = get_slabs(queue, wanted, failure);
    divide(queue, copy, shares, count);
    if (count == 0 || !run_shares(copy_share, shares, count, failure))
        return false;
    /* The event of one piece among several would pass off its duration as the whole copy's. */
    if (event && region_bytes(&copy->region) > HALF_BYTES)
        return queue_submit_marker(queue, NULL, event, failure);
    if (event)
        *event = shares[0].last_event;
    return true;
}

bool staging_copy(xpud_queue *queue, const struct staged_copy *copy, xpud_event *event,
                  struct failure *failure)
{
    struct share shares[STAGING_SLABS];
    size_t size = region_bytes(&copy->region);
    size_t count = MAX(MIN(size / LEAST_SHARE_BYTES, queue->context->copy_threads), 1);
    divide(queue, copy, shares, count);
    if (!run_shares(check_share, shares, count, failure) ||
        !queue_check_can_wait(queue, UINT64_MAX, XPUD_FOREVER, failure))
        return false;
    if (copy->plain_destination && copy->plain_source) {
        if (!queue_wait_for_all(queue, XPUD_FOREVER, failure))
            return false;
        region_move(&copy->region);
        return queue_submit_marker(queue, NULL, event, failure);
    }
    /* A host task may yet write the source. Other jobs cannot, so an upload need not wait for them.
     */
    wait_until_passed(queue, queue->last_barrier);
    pthread_mutex_lock(&queue->staging.lock);
    bool ok = copy_through_slabs(queue, copy, count, event, failure);
    pthread_mutex_unlock(&queue->staging.lock);
    return ok;
}

void staging_fini(xpud_queue *queue)
{
    struct failure ignored;
    for (size_t i = 0; i < STAGING_SLABS && queue->staging.slabs[i].memory; i++)
        memory_free(queue->context, queue->staging.slabs[i].memory, &ignored);
    pthread_mutex_destroy(&queue->staging.lock);
}
