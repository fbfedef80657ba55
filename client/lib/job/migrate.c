/* The public functions that move a migrating block's bytes. memory/migrating.h has the design. */
#include "client/lib/base/error.h"
#include "client/lib/job/transfer.h"
#include "client/lib/memory/lease.h"
#include "client/lib/queue/submit.h"

/* Checks that the range is in shared memory, and finds its host copy, or 0 if it has none. */
static bool find_host_copy(xpud_context *context, uint64_t address, size_t size,
                           uint64_t *host_address, struct failure *failure)
{
    struct block_allocator *allocator = &context->allocator;
    if (!allocator_lock(allocator, failure))
        return false;
    struct pool_block block;
    bool ok = allocator_check_range(allocator, address, size, failure);
    if (ok && allocator_find_block(allocator, address, &block) &&
        heap_kind(block.heap) != XPUD_MEMORY_SHARED)
        ok = fail(failure, BAD_POINTER, "only shared memory can migrate");
    const struct migrating_block *found = migrating_find(&allocator->migrating, address);
    *host_address = found ? found->host_address + (address - found->address) : 0;
    allocator_unlock(allocator);
    return ok;
}

static bool submit_move(xpud_queue *queue, void *pointer, size_t size, xpud_direction direction,
                        xpud_event *event, struct failure *failure)
{
    if (direction != XPUD_TO_DEVICE && direction != XPUD_TO_HOST)
        return fail(failure, INVALID_ARGUMENT, "there is no direction %d", direction);
    uint64_t host_address;
    if (!find_host_copy(queue->context, (uintptr_t)pointer, size, &host_address, failure))
        return false;
    if (!host_address)
        return queue_submit_marker(queue, event, failure);
    void *host = address_to_pointer(host_address);
    Xpud__Copy copy = direction == XPUD_TO_DEVICE ? transfer_describe_copy(pointer, host, size)
                                                  : transfer_describe_copy(host, pointer, size);
    struct region region = region_of_copy(&copy);
    return transfer_copy(queue, &region, event, failure);
}

xpud_status xpud_migrate(xpud_queue *queue, void *pointer, size_t size, xpud_direction direction,
                         xpud_event *event)
{
    if (event)
        *event = (xpud_event){0};
    if (!queue)
        return error_null();
    struct failure failure;
    return error_unless(submit_move(queue, pointer, size, direction, event, &failure), &failure);
}

void *xpud_host_copy_address(xpud_context *context, const void *pointer)
{
    struct failure ignored;
    uint64_t host_address;
    return context && find_host_copy(context, (uintptr_t)pointer, 1, &host_address, &ignored)
               ? address_to_pointer(host_address)
               : NULL;
}
