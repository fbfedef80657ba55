/* Copies: tells plain memory from the context's, and takes the way that suits. */
#include "client/lib/base/error.h"
#include "client/lib/job/staging.h"
#include "client/lib/job/transfer.h"
#include "client/lib/memory/allocator.h"

static bool check_unless_plain(void *context, uint64_t address, uint64_t size,
                               struct failure *failure)
{
    return !memory_covers(context, address) || memory_check_range(context, address, size, failure);
}

/* It checks the whole of a staged copy, so that none stops half way. */
static bool classify(xpud_context *context, const Xpud__Copy *whole, struct staged_copy *copy,
                     struct failure *failure)
{
    const struct job_scope scope = {context->scope.device, check_unless_plain, context};
    if (!context_lock(context, failure))
        return false;
    copy->plain_destination = !memory_covers(context, whole->destination);
    copy->plain_source = !memory_covers(context, whole->source);
    bool ok =
        !(copy->plain_destination || copy->plain_source) || job_check_copy(&scope, whole, failure);
    context_unlock(context);
    return ok;
}

static bool submit(xpud_queue *queue, const Xpud__Copy *whole, xpud_event *event,
                   struct failure *failure)
{
    if (!region_check(whole, failure))
        return false;
    struct staged_copy copy = {.region = region_of_copy(whole)};
    if (copy.region.row_bytes > 0 && !classify(queue->context, whole, &copy, failure))
        return false;
    return copy.plain_destination || copy.plain_source
               ? staging_copy(queue, &copy, event, failure)
               : transfer_copy(queue, &copy.region, event, failure);
}

xpud_status xpud_copy(xpud_queue *queue, void *destination, const void *source, size_t size,
                      xpud_event *event)
{
    if (event)
        *event = (xpud_event){0};
    if (!queue)
        return error_null();
    struct failure failure;
    Xpud__Copy whole = transfer_describe_copy(destination, source, size);
    return error_unless(submit(queue, &whole, event, &failure), &failure);
}

xpud_status xpud_copy_region(xpud_queue *queue, void *destination, const void *source,
                             const xpud_region *region, xpud_event *event)
{
    if (event)
        *event = (xpud_event){0};
    if (!queue || !region)
        return error_null();
    Xpud__Region message = XPUD__REGION__INIT;
    message.rows = region->rows;
    message.slices = region->slices;
    message.destination_row_pitch = region->destination.row;
    message.destination_slice_pitch = region->destination.slice;
    message.source_row_pitch = region->source.row;
    message.source_slice_pitch = region->source.slice;
    Xpud__Copy whole = transfer_describe_copy(destination, source, region->row_bytes);
    whole.region = &message;
    struct failure failure;
    return error_unless(submit(queue, &whole, event, &failure), &failure);
}
