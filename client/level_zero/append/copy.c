/* Copies of runs of bytes and of regions, between any two kinds of memory. */
#include <stdlib.h>

#include "client/level_zero/append/range.h"
#include "client/level_zero/append/region.h"

/* A larger copy from plain memory is left to the queue's thread, so that the append returns. */
#define LARGEST_UPLOAD_AT_ONCE (256U << 10)

/* A copy from another context's device memory passes through the host in pieces of this size. */
#define PIECE_BYTES (8U << 20)

struct copy_command {
    struct list_command base;
    char *destination;
    const char *source;
    xpud_region region;
    ze_context_handle_t source_context; /* a reference; only for another context's device memory */
};

static xpud_status submit_copy(struct list_command *command, xpud_queue *queue, xpud_event *job)
{
    struct copy_command *copy = CONTAINER_OF(command, struct copy_command, base);
    if (copy->region.rows == 1 && copy->region.slices == 1)
        return xpud_copy(queue, copy->destination, copy->source, copy->region.row_bytes, job);
    return xpud_copy_region(queue, copy->destination, copy->source, &copy->region, job);
}

static void describe_copy(struct copy_command *copy, char *destination, const char *source,
                          const xpud_region *region)
{
    copy->destination = destination;
    copy->source = source;
    copy->region = *region;
    copy->base.runtime.access = (struct migration_access){
        .ranges = {{destination, region_extent(region, region->destination), true},
                   {source, region_extent(region, region->source), false}}};
}

/* The call has been checked, and the region has no pitch of 0 unless it is empty. */
static ze_result_t append_copy(const struct append_call *call, char *destination,
                               const char *source, const xpud_region *region)
{
    if (region->row_bytes == 0 || region->rows == 0 || region->slices == 0)
        return append_empty(call);
    ze_context_handle_t context = call->list->context;
    uint64_t source_extent = region_extent(region, region->source);
    bool plain_destination;
    bool plain_source;
    ze_result_t result =
        range_check(context, destination, region_extent(region, region->destination),
                    "the copy's destination", &plain_destination);
    if (result ||
        (result = range_check(context, source, source_extent, "the copy's source", &plain_source)))
        return result;
    bool onto_itself = destination == source && region_has_same_pitches(region);
    if (!onto_itself && region_overlaps((uintptr_t)destination, (uintptr_t)source, region))
        return result_fail(ZE_RESULT_ERROR_OVERLAPPING_REGIONS,
                           "the copy's source and destination overlap");

    struct copy_command *copy = append_new_command(call, sizeof *copy);
    if (!copy)
        return result_no_memory();
    describe_copy(copy, destination, source, region);
    copy->base.submit = onto_itself ? NULL : submit_copy;
    copy->base.runtime.start = plain_source ? RUNTIME_START_AFTER_WAITS : RUNTIME_START_ANY_TIME;
    copy->base.runtime.blocks =
        plain_destination || (plain_source && source_extent > LARGEST_UPLOAD_AT_ONCE);
    return append_command(call, &copy->base);
}

ze_result_t zeCommandListAppendMemoryCopy(ze_command_list_handle_t hCommandList, void *dstptr,
                                          const void *srcptr, size_t size,
                                          ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                          ze_event_handle_t *phWaitEvents)
{
    struct append_call call = {hCommandList, hSignalEvent, numWaitEvents, phWaitEvents};
    ze_result_t result = append_check(&call);
    if (result || !dstptr || !srcptr)
        return result ? result : result_null_pointer();
    xpud_region region = region_of_run(size);
    return append_copy(&call, dstptr, srcptr, &region);
}

ze_result_t zeCommandListAppendMemoryCopyRegion(
    ze_command_list_handle_t hCommandList, void *dstptr, const ze_copy_region_t *dstRegion,
    uint32_t dstPitch, uint32_t dstSlicePitch, const void *srcptr,
    const ze_copy_region_t *srcRegion, uint32_t srcPitch, uint32_t srcSlicePitch,
    ze_event_handle_t hSignalEvent, uint32_t numWaitEvents, ze_event_handle_t *phWaitEvents)
{
    struct append_call call = {hCommandList, hSignalEvent, numWaitEvents, phWaitEvents};
    ze_result_t result = append_check(&call);
    if (result || !dstptr || !dstRegion || !srcptr || !srcRegion)
        return result ? result : result_null_pointer();
    xpud_region region = {.row_bytes = srcRegion->width,
                          .rows = srcRegion->height,
                          .slices = MAX(srcRegion->depth, 1)};
    if (dstRegion->width != region.row_bytes || dstRegion->height != region.rows ||
        MAX(dstRegion->depth, 1) != region.slices)
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the two regions differ in size");
    uint64_t to = 0;
    uint64_t from = 0;
    if ((result =
             region_describe_side(dstRegion, dstPitch, dstSlicePitch, &region.destination, &to)) ||
        (result = region_describe_side(srcRegion, srcPitch, srcSlicePitch, &region.source, &from)))
        return result;
    return append_copy(&call, address_to_pointer((uintptr_t)dstptr + to),
                       address_to_pointer((uintptr_t)srcptr + from), &region);
}

/* ---- From another context ---- */

static xpud_status submit_through_host(struct list_command *command, xpud_queue *queue,
                                       xpud_event *job)
{
    struct copy_command *copy = CONTAINER_OF(command, struct copy_command, base);
    size_t size = copy->region.row_bytes;
    xpud_status status = runtime_context_poll(copy->source_context->runtime);
    if (status != XPUD_OK)
        return status;
    char *piece = malloc(MIN(size, PIECE_BYTES));
    if (!piece)
        return XPUD_ERROR_OUT_OF_MEMORY;
    xpud_queue *source_queue;
    status = xpud_queue_open(copy->source_context->backing, NULL, &source_queue);
    for (size_t done = 0; done < size && status == XPUD_OK; done += PIECE_BYTES) {
        size_t length = MIN(size - done, PIECE_BYTES);
        status = xpud_copy(source_queue, piece, copy->source + done, length, NULL);
        if (status == XPUD_OK)
            status = xpud_copy(queue, copy->destination + done, piece, length, job);
    }
    xpud_queue_close(source_queue);
    free(piece);
    return status;
}

static void release_source_context(struct list_command *command)
{
    handle_unref(CONTAINER_OF(command, struct copy_command, base)->source_context);
}

ze_result_t zeCommandListAppendMemoryCopyFromContext(ze_command_list_handle_t hCommandList,
                                                     void *dstptr, ze_context_handle_t hContextSrc,
                                                     const void *srcptr, size_t size,
                                                     ze_event_handle_t hSignalEvent,
                                                     uint32_t numWaitEvents,
                                                     ze_event_handle_t *phWaitEvents)
{
    struct append_call call = {hCommandList, hSignalEvent, numWaitEvents, phWaitEvents};
    ze_result_t result = append_check(&call);
    if (result || !handle_is(hContextSrc, HANDLE_CONTEXT))
        return result ? result : result_bad_handle();
    if ((result = context_open(hContextSrc)))
        return result;
    /* Another context's host and shared memory is plain memory to this one. */
    if (hContextSrc == hCommandList->context || size == 0 ||
        xpud_pointer_query(hContextSrc->backing, srcptr).kind != XPUD_MEMORY_DEVICE)
        return zeCommandListAppendMemoryCopy(hCommandList, dstptr, srcptr, size, hSignalEvent,
                                             numWaitEvents, phWaitEvents);
    bool plain;
    if ((result = range_check(hContextSrc, srcptr, size, "the copy's source", &plain)) ||
        (result =
             range_check(hCommandList->context, dstptr, size, "the copy's destination", &plain)))
        return result;

    struct copy_command *copy = append_new_command(&call, sizeof *copy);
    if (!copy)
        return result_no_memory();
    xpud_region region = region_of_run(size);
    describe_copy(copy, dstptr, srcptr, &region);
    copy->source_context = handle_ref(hContextSrc);
    copy->base.submit = submit_through_host;
    copy->base.release = release_source_context;
    copy->base.runtime.start = RUNTIME_START_AFTER_ALL;
    copy->base.runtime.blocks = true;
    return append_command(&call, &copy->base);
}
