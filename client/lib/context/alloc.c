/*
 * The public functions that allocate, free and count a context's memory. They check their
 * arguments, and memory/allocator.h does the work.
 */
#include "client/lib/base/error.h"
#include "client/lib/base/options.h"
#include "client/lib/context/context.h"
#include "client/lib/memory/lease.h"
#include "proto/job/describe.h"

static bool check_kind(xpud_memory_kind kind, struct failure *failure)
{
    return memory_kind_name((Xpud__MemoryKind)kind) ||
           fail(failure, INVALID_ARGUMENT, "there is no kind of memory %d", kind);
}

xpud_status xpud_alloc_with(xpud_context *context, xpud_memory_kind kind, size_t size,
                            const xpud_alloc_options *options, void **pointer)
{
    if (pointer)
        *pointer = NULL;
    if (!context || !pointer)
        return error_null();
    struct failure failure;
    xpud_alloc_options chosen = {0};
    if (!check_kind(kind, &failure) ||
        (options && !options_copy(&chosen, sizeof chosen, options, &failure)))
        return error_report(&failure);

    if (kind == XPUD_MEMORY_HOST && context->no_pinned)
        fail(&failure, OUT_OF_MEMORY, "XPUD_NO_PINNED is set");
    else if ((*pointer = allocator_alloc(&context->allocator, kind, size, &chosen, &failure)))
        return XPUD_OK;
    failure_prefix(&failure, "cannot allocate %zu bytes (%s) of %s memory", size,
                   text_bytes(size).text, memory_kind_name((Xpud__MemoryKind)kind));
    return error_report(&failure);
}

xpud_status xpud_alloc(xpud_context *context, xpud_memory_kind kind, size_t size, void **pointer)
{
    return xpud_alloc_with(context, kind, size, NULL, pointer);
}

xpud_status xpud_context_reserve_staging(xpud_context *context)
{
    if (!context)
        return error_null();
    if (context->spare_staging.memory)
        return XPUD_OK;
    struct failure failure;
    char *slab = allocator_alloc_staging(&context->allocator, SLAB_UNIT_BYTES, &failure);
    char *none = NULL;
    if (slab && !atomic_compare_exchange_strong(&context->spare_staging.memory, &none, slab))
        allocator_free(&context->allocator, slab, &failure); /* Another thread was quicker. */
    return error_unless(slab, &failure);
}

xpud_status xpud_free(xpud_context *context, void *pointer)
{
    if (!pointer)
        return XPUD_OK;
    if (!context)
        return error_null();
    struct failure failure;
    return error_unless(allocator_free(&context->allocator, pointer, &failure), &failure);
}

xpud_pointer_info xpud_pointer_query(xpud_context *context, const void *pointer)
{
    struct failure ignored;
    struct pool_block block;
    xpud_pointer_info info = {XPUD_MEMORY_UNKNOWN, NULL, 0};
    if (!context || !allocator_lock(&context->allocator, &ignored))
        return info;
    if (allocator_find_block(&context->allocator, (uintptr_t)pointer, &block))
        info = (xpud_pointer_info){heap_kind(block.heap), address_to_pointer(block.address),
                                   block.size};
    allocator_unlock(&context->allocator);
    return info;
}

xpud_status xpud_pool_get_stats(xpud_context *context, xpud_memory_kind kind,
                                xpud_pool_stats *stats)
{
    if (!context || !stats)
        return error_null();
    struct failure failure;
    if (!check_kind(kind, &failure) || !allocator_lock(&context->allocator, &failure))
        return error_report(&failure);
    retire_collect(&context->allocator.retire_list);
    xpud_pool_stats sum = {0};
    for (unsigned heap = 0; heap < POOL_HEAPS; heap++) {
        struct pool_stats part = {0};
        if (heap_kind(heap) == kind)
            pool_get_stats(context->allocator.pool, heap, &part);
        sum.used_bytes += part.used_bytes;
        sum.peak_used_bytes += part.peak_used_bytes;
        sum.block_count += part.block_count;
        sum.pending_bytes += part.retired_bytes;
        sum.leased_bytes += part.slab_bytes;
        sum.trimmable_bytes += part.empty_slab_bytes;
    }
    if (kind == XPUD_MEMORY_SHARED)
        sum.peak_used_bytes = context->allocator.peak_shared_bytes;
    allocator_unlock(&context->allocator);
    return error_unless(options_fill(stats, &sum, sizeof sum, &failure), &failure);
}

xpud_status xpud_pool_trim(xpud_context *context)
{
    if (!context)
        return error_null();
    struct failure failure;
    if (!allocator_lock(&context->allocator, &failure))
        return error_report(&failure);
    retire_collect(&context->allocator.retire_list);
    trimmer_return_empty_slabs(&context->allocator.trimmer);
    allocator_unlock(&context->allocator);
    return XPUD_OK;
}
