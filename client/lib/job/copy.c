/*
 * The public copy functions. A copy between the context's blocks is one job (transfer.h). If either
 * side is plain memory, such as malloc's, the copy is staged through pinned memory (staging.h).
 */
#include "client/lib/base/error.h"
#include "client/lib/job/staging.h"
#include "client/lib/job/transfer.h"

static bool check_unless_plain(void *allocator, uint64_t address, uint64_t size,
                               struct failure *failure)
{
    return !allocator_covers(allocator, address) ||
           allocator_check_range(allocator, address, size, failure);
}

/*
 * Finds out which sides are plain memory. If one is, this also checks the whole copy now, so that a
 * bad range does not stop it half way.
 */
static bool find_plain_sides(xpud_context *context, const Xpud__Copy *whole,
                             struct staged_copy *copy, struct failure *failure)
{
    const struct job_scope scope = {context->allocator.scope.device, check_unless_plain,
                                    &context->allocator};
    if (!allocator_lock(&context->allocator, failure))
        return false;
    copy->plain_destination = !allocator_covers(&context->allocator, whole->destination);
    copy->plain_source = !allocator_covers(&context->allocator, whole->source);
    bool ok =
        !(copy->plain_destination || copy->plain_source) || job_check_copy(&scope, whole, failure);
    allocator_unlock(&context->allocator);
    return ok;
}

static bool submit_copy(xpud_queue *queue, const Xpud__Copy *whole, xpud_event *event,
                        struct failure *failure)
{
    if (!region_check(whole, failure))
        return false;
    struct staged_copy copy = {.region = region_of_copy(whole)};
    if (copy.region.row_bytes > 0 && !find_plain_sides(queue->context, whole, &copy, failure))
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
    return error_unless(submit_copy(queue, &whole, event, &failure), &failure);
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
    return error_unless(submit_copy(queue, &whole, event, &failure), &failure);
}
