#include "client/lib/memory.h"

#include <inttypes.h>

#include "client/lib/error.h"
#include "client/lib/lease.h"
#include "client/lib/retire.h"
#include "proto/describe.h"

#define MAX_BLOCK_BYTES (1ULL << 56)

/* When memory is short, how long to wait for the jobs that keep freed blocks from reuse. */
#define RETIRED_PATIENCE_NS (10 * NS_PER_S)
#define RETIRED_POLL_NS (200 * NS_PER_US)

static bool fail_no_block(const xpud_context *context, uint64_t address, struct failure *failure)
{
    if (pool_covers(context->pool, address))
        return fail(failure, BAD_POINTER,
                    "0x%" PRIx64 " is in no block: it was freed, or never allocated", address);
    return fail(failure, BAD_POINTER, "0x%" PRIx64 " is not this context's memory", address);
}

bool memory_check_range(void *data, uint64_t address, uint64_t size, struct failure *failure)
{
    const xpud_context *context = data;
    struct pool_block block;
    if (!pool_find_block(context->pool, address, &block) &&
        !(size == 0 && pool_find_block(context->pool, address - 1, &block)))
        return fail_no_block(context, address, failure);
    uint64_t offset = address - block.address;
    return size <= block.size - offset || fail(failure, BAD_POINTER,
                                               "%" PRIu64 " bytes at offset %" PRIu64
                                               " run past the end of a block of %" PRIu64 " bytes",
                                               size, offset, block.size);
}

/* ---- In this part the context's lock is held, and given up while waiting ---- */

static void return_empty_slabs(xpud_context *context)
{
    for (struct pool_slab slab; pool_take_empty_slab(context->pool, &slab);) {
        pthread_mutex_unlock(&context->lock);
        lease_return(context, &slab);
        pthread_mutex_lock(&context->lock);
    }
}

static void wait_for_retired(xpud_context *context)
{
    const struct timespec pause = timespec_from_ns(RETIRED_POLL_NS);
    uint64_t deadline_ns = monotonic_ns() + RETIRED_PATIENCE_NS;
    while (!retire_collect(context) && monotonic_ns() < deadline_ns) {
        pthread_mutex_unlock(&context->lock);
        nanosleep(&pause, NULL);
        pthread_mutex_lock(&context->lock);
    }
}

/* With `frugal`, a new slab is no larger than this one block needs. */
static bool try_allocate(xpud_context *context, const struct pool_request *request, bool frugal,
                         uint64_t *address, struct failure *failure)
{
    enum pool_result result = pool_allocate(context->pool, request, address);
    if (result != POOL_NEEDS_SLAB)
        return result == POOL_OK || fail_no_memory(failure);

    uint64_t preferred_bytes;
    uint64_t least_bytes;
    struct pool_slab slab;
    pool_plan_slab(context->pool, request, &preferred_bytes, &least_bytes);
    pthread_mutex_unlock(&context->lock);
    bool leased =
        lease_slab(context, request->heap, frugal ? least_bytes : preferred_bytes, &slab, failure);
    pthread_mutex_lock(&context->lock);
    if (!leased)
        return false;
    if (pool_allocate_from_new_slab(context->pool, request, &slab, address))
        return true;
    lease_return(context, &slab);
    return fail_no_memory(failure);
}

static bool is_shortage(const struct failure *failure)
{
    return failure->code == XPUD__CODE__OUT_OF_MEMORY || failure->code == XPUD__CODE__LIMIT;
}

static bool allocate(xpud_context *context, const struct pool_request *request, uint64_t *address,
                     struct failure *failure)
{
    retire_collect(context);
    if (try_allocate(context, request, false, address, failure))
        return true;
    if (!is_shortage(failure))
        return false;
    return_empty_slabs(context);
    if (try_allocate(context, request, true, address, failure))
        return true;
    if (!is_shortage(failure) || !context->has_batch)
        return false;
    wait_for_retired(context);
    return_empty_slabs(context);
    return try_allocate(context, request, true, address, failure);
}

/* ---- The public functions ---- */

static const char *kind_name(xpud_memory_kind kind)
{
    return memory_kind_name((Xpud__MemoryKind)kind);
}

xpud_status xpud_alloc(xpud_context *context, xpud_memory_kind kind, size_t size, void **pointer)
{
    if (pointer)
        *pointer = NULL;
    if (!context || !pointer)
        return error_null();
    struct failure failure;
    if (!kind_name(kind))
        return error_unless(fail(&failure, INVALID_ARGUMENT, "there is no kind of memory %d", kind),
                            &failure);

    const struct pool_request request = {kind, MAX(size, 1), POOL_MIN_ALIGNMENT};
    uint64_t address = 0;
    bool ok = (size <= MAX_BLOCK_BYTES || fail(&failure, OUT_OF_MEMORY, "no device has so much")) &&
              context_lock(context, &failure);
    if (ok) {
        ok = allocate(context, &request, &address, &failure);
        context_unlock(context);
    }
    if (!ok) {
        failure_prefix(&failure, "cannot allocate %zu bytes (%s) of %s memory", size,
                       text_bytes(size).text, kind_name(kind));
        return error_report(&failure);
    }
    *pointer = address_to_pointer(address);
    return XPUD_OK;
}

static bool free_block(xpud_context *context, uint64_t address, struct failure *failure)
{
    struct pool_block block;
    if (retire_block(context, address))
        return true;
    if (pool_find_block(context->pool, address, &block))
        fail(failure, BAD_POINTER, "0x%" PRIx64 " is %" PRIu64 " bytes into a block, not its start",
             address, address - block.address);
    else
        fail_no_block(context, address, failure);
    failure_prefix(failure, "cannot free");
    return false;
}

xpud_status xpud_free(xpud_context *context, void *pointer)
{
    if (!pointer)
        return XPUD_OK;
    if (!context)
        return error_null();
    struct failure failure;
    if (!context_lock(context, &failure))
        return error_report(&failure);
    bool ok = free_block(context, (uintptr_t)pointer, &failure);
    context_unlock(context);
    return error_unless(ok, &failure);
}
