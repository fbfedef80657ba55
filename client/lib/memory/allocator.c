#include "client/lib/memory/allocator.h"

#include <inttypes.h>
#include <string.h>

#include "client/lib/memory/dedicated.h"
#include "client/lib/memory/lease.h"
#include "client/lib/memory/retire.h"

#define MAX_BLOCK_BYTES (1ULL << 56)
#define HOARD_SLACK_BYTES (256ULL << 20)
#define SLABS_IN_QUOTA 64
#define MAX_ALIGNMENT (1ULL << 30)

/* When memory is short, how long to wait for the jobs that keep freed blocks from reuse. */
#define RETIRED_PATIENCE_NS (10 * NS_PER_S)
#define RETIRED_POLL_NS NS_PER_MS

bool memory_find_block(const xpud_context *context, uint64_t address, struct pool_block *block)
{
    return pool_find_block(context->pool, address, block) ||
           buffer_find_block(context, address, block);
}

bool memory_covers(const xpud_context *context, uint64_t address)
{
    return pool_covers(context->pool, address) || buffer_covers(context, address);
}

static bool fail_no_block(const xpud_context *context, uint64_t address, struct failure *failure)
{
    if (memory_covers(context, address))
        return fail(failure, BAD_POINTER,
                    "0x%" PRIx64 " is in no block: it was freed, or never allocated", address);
    return fail(failure, BAD_POINTER, "0x%" PRIx64 " is not this context's memory", address);
}

bool memory_check_range(void *data, uint64_t address, uint64_t size, struct failure *failure)
{
    const xpud_context *context = data;
    struct pool_block block;
    if (!memory_find_block(context, address, &block) &&
        !(size == 0 && memory_find_block(context, address - 1, &block)))
        return fail_no_block(context, address, failure);
    uint64_t offset = address - block.address;
    return size <= block.size - offset || fail(failure, BAD_POINTER,
                                               "%" PRIu64 " bytes at offset %" PRIu64
                                               " run past the end of a block of %" PRIu64 " bytes",
                                               size, offset, block.size);
}

/* ---- In this part the context's lock is held, and given up while waiting ---- */

static void return_slabs(xpud_context *context, bool (*take)(struct pool *, struct pool_slab *))
{
    for (struct pool_slab slab; take(context->pool, &slab);) {
        context->trimmer.leaving_bytes += slab.size;
        pthread_mutex_unlock(&context->lock);
        lease_return(context, &slab);
        pthread_mutex_lock(&context->lock);
        context->trimmer.leaving_bytes -= slab.size;
        trimmer_publish(context);
    }
}

void memory_return_empty_slabs(xpud_context *context)
{
    return_slabs(context, pool_take_empty_slab);
}

void memory_return_stale_slabs(xpud_context *context)
{
    return_slabs(context, pool_take_stale_slab);
}

/* Until some retired memory has been released. False if there is none, or at the deadline. */
static bool wait_for_release(xpud_context *context, uint64_t deadline_ns)
{
    const struct timespec pause = timespec_from_ns(RETIRED_POLL_NS);
    uint64_t released = context->released_batches;
    while (!retire_collect(context) && context->released_batches == released &&
           monotonic_ns() < deadline_ns) {
        pthread_mutex_unlock(&context->lock);
        nanosleep(&pause, NULL);
        pthread_mutex_lock(&context->lock);
    }
    return context->released_batches != released;
}

struct allocation {
    struct pool_request request;
    bool own_slab;
    bool publishable; /* it has its own slab then */
    uint64_t address;
};

/* A buffer that keeps growing would otherwise leave behind a slab of each size that it had. */
static void limit_hoard(xpud_context *context, const struct pool_request *request)
{
    struct pool_stats stats;
    pool_get_stats(context->pool, request->heap, &stats);
    uint64_t peak_bytes = MAX(stats.peak_used_bytes, stats.used_bytes + request->size);
    if (stats.slab_bytes + request->size > 2 * peak_bytes + HOARD_SLACK_BYTES)
        memory_return_empty_slabs(context);
}

/* One block that lives on keeps its whole slab, which must then be a small part of the quota. */
static uint64_t most_divided_slab_bytes(const xpud_context *context)
{
    return round_up(context->device->properties->global_mem_size / SLABS_IN_QUOTA, SLAB_UNIT_BYTES);
}

/* With `frugal`, a new slab is no larger than this one block needs. */
static bool try_allocate(xpud_context *context, struct allocation *allocation, bool frugal,
                         struct failure *failure)
{
    const struct pool_request *request = &allocation->request;
    uint64_t preferred_bytes = request->size;
    uint64_t least_bytes = request->size;
    if (!allocation->own_slab) {
        enum pool_result result = pool_allocate(context->pool, request, &allocation->address);
        if (result != POOL_NEEDS_SLAB)
            return result == POOL_OK || fail_no_memory(failure);
        limit_hoard(context, request);
        pool_plan_slab(context->pool, request, &preferred_bytes, &least_bytes);
        preferred_bytes = MAX(MIN(preferred_bytes, most_divided_slab_bytes(context)), least_bytes);
    }

    struct pool_slab slab;
    struct lease lease = {
        .heap = request->heap,
        .size = frugal ? least_bytes : preferred_bytes,
        .publishable = allocation->publishable,
    };
    if (!trimmer_before_lease(&context->trimmer, &lease.spare_page_fd, failure))
        return false;
    pthread_mutex_unlock(&context->lock);
    bool leased = lease_slab(context, &lease, &slab, failure);
    pthread_mutex_lock(&context->lock);
    trimmer_after_lease(&context->trimmer, lease.spare_page_fd, leased);
    if (!leased)
        return false;
    allocation->address = slab.address;
    if (allocation->own_slab
            ? buffer_add(context, &slab, request->size)
            : pool_allocate_from_new_slab(context->pool, request, &slab, &allocation->address))
        return true;
    lease_return(context, &slab);
    return fail_no_memory(failure);
}

static bool is_shortage(const struct failure *failure)
{
    return failure->code == XPUD__CODE__OUT_OF_MEMORY || failure->code == XPUD__CODE__LIMIT;
}

bool memory_retry_after_shortage(xpud_context *context, memory_attempt_fn *attempt, void *data,
                                 struct failure *failure)
{
    uint64_t deadline_ns = monotonic_ns() + RETIRED_PATIENCE_NS;
    while (is_shortage(failure)) {
        uint64_t released = context->released_batches;
        memory_return_empty_slabs(context);
        if (attempt(context, data, failure))
            return true;
        if (monotonic_ns() >= deadline_ns ||
            (context->released_batches == released && !wait_for_release(context, deadline_ns)))
            break;
    }
    if (is_shortage(failure) && context->has_batch)
        failure_prefix(failure, "while freed blocks still wait for submitted jobs");
    return false;
}

static bool try_allocate_frugally(xpud_context *context, void *allocation, struct failure *failure)
{
    return try_allocate(context, allocation, true, failure);
}

static bool allocate(xpud_context *context, struct allocation *allocation, struct failure *failure)
{
    retire_collect(context);
    return try_allocate(context, allocation, false, failure) ||
           memory_retry_after_shortage(context, try_allocate_frugally, allocation, failure);
}

static void note_shared_peak(xpud_context *context)
{
    struct pool_stats writable;
    struct pool_stats read_only;
    pool_get_stats(context->pool, HEAP_SHARED, &writable);
    pool_get_stats(context->pool, HEAP_SHARED_READ_ONLY, &read_only);
    context->peak_shared_bytes =
        MAX(context->peak_shared_bytes, writable.used_bytes + read_only.used_bytes);
}

static bool free_block(xpud_context *context, uint64_t address, struct failure *failure)
{
    struct pool_block block;
    if (retire_block(context, address) || buffer_retire(context, address)) {
        context->freed_blocks++;
        return true;
    }
    if (memory_find_block(context, address, &block))
        fail(failure, BAD_POINTER, "0x%" PRIx64 " is %" PRIu64 " bytes into a block, not its start",
             address, address - block.address);
    else
        fail_no_block(context, address, failure);
    failure_prefix(failure, "cannot free");
    return false;
}

/* ---- Taking the lock ---- */

static bool check_request(xpud_memory_kind kind, size_t size, const xpud_alloc_options *options,
                          struct failure *failure)
{
    uint64_t most = options->publishable ? SLAB_UNIT_BYTES : MAX_ALIGNMENT;
    if (options->alignment > most || (options->alignment & (options->alignment - 1)))
        return fail(failure, INVALID_ARGUMENT,
                    "the alignment must be a power of two up to %s, not %zu", text_bytes(most).text,
                    options->alignment);
    if (memcmp(options->reserved, (uint8_t[sizeof options->reserved]){0},
               sizeof options->reserved) != 0)
        return fail(failure, UNSUPPORTED, "an option is newer than libxpud " RELEASE_VERSION);
    if (options->device_read_only && kind != XPUD_MEMORY_SHARED)
        return fail(failure, INVALID_ARGUMENT, "only shared memory can be read-only to the device");
    return size <= MAX_BLOCK_BYTES || fail(failure, OUT_OF_MEMORY, "no device has so much");
}

static void *allocate_block(xpud_context *context, xpud_memory_kind kind, size_t size,
                            const xpud_alloc_options *options, bool for_program,
                            struct failure *failure)
{
    struct allocation allocation = {
        .request = {heap_of(kind, options->device_read_only), MAX(size, 1),
                    MAX(options->alignment, POOL_MIN_ALIGNMENT)},
        .own_slab = options->publishable,
        .publishable = options->publishable && for_program,
    };
    if (!check_request(kind, size, options, failure) || !context_lock(context, failure))
        return NULL;
    bool ok = allocate(context, &allocation, failure);
    if (ok && kind == XPUD_MEMORY_SHARED)
        note_shared_peak(context);
    trimmer_publish(context);
    context_unlock(context);
    return ok ? address_to_pointer(allocation.address) : NULL;
}

void *memory_allocate_for_program(xpud_context *context, xpud_memory_kind kind, size_t size,
                                  const xpud_alloc_options *options, struct failure *failure)
{
    return allocate_block(context, kind, size, options, true, failure);
}

void *memory_allocate(xpud_context *context, xpud_memory_kind kind, size_t size,
                      const xpud_alloc_options *options, struct failure *failure)
{
    return allocate_block(context, kind, size, options, false, failure);
}

bool memory_free(xpud_context *context, void *pointer, struct failure *failure)
{
    if (!context_lock(context, failure))
        return false;
    bool ok = free_block(context, (uintptr_t)pointer, failure);
    context_unlock(context);
    return ok;
}
