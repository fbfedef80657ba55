/* Copies of runs of bytes and of regions, between any two kinds of memory. */
#include <stdlib.h>
#include <string.h>

#include "client/level_zero/append/range.h"
#include "proto/job/region.h"

/* A larger copy from plain memory is left to the queue's thread, so that the append returns. */
#define LARGEST_UPLOAD_AT_ONCE (256U << 10)

/* A copy from another context's device memory passes through the host in pieces of this size. */
#define PIECE_BYTES (8U << 20)

struct copy_command {
    struct list_command base;
    struct region region;
    ze_context_handle_t source_context; /* a reference; only for another context's device memory */
};

static struct region region_of_run(void *destination, const void *source, size_t size)
{
    return (struct region){
        size, 1, 1, {(uintptr_t)destination, size, size}, {(uintptr_t)source, size, size}};
}

static xpud_status submit_copy(struct list_command *command, xpud_queue *queue, xpud_event *job)
{
    const struct region *region = &CONTAINER_OF(command, struct copy_command, base)->region;
    void *destination = address_to_pointer(region->destination.address);
    const void *source = address_to_pointer(region->source.address);
    if (region->rows == 1 && region->slices == 1)
        return xpud_copy(queue, destination, source, region->row_bytes, job);
    const xpud_region shape = {
        .row_bytes = region->row_bytes,
        .rows = region->rows,
        .slices = region->slices,
        .destination = {region->destination.row_pitch, region->destination.slice_pitch},
        .source = {region->source.row_pitch, region->source.slice_pitch},
    };
    return xpud_copy_region(queue, destination, source, &shape, job);
}

static struct migration_access access_of(const struct region *region)
{
    const struct region_side *to = &region->destination;
    const struct region_side *from = &region->source;
    return (struct migration_access){
        .ranges = {{address_to_pointer(to->address), region_extent(region, to), true},
                   {address_to_pointer(from->address), region_extent(region, from), false}}};
}

/* The call has been checked, and the region has no pitch of 0 unless it is empty. */
static ze_result_t append_copy(const struct append_call *call, const struct region *region)
{
    if (region->row_bytes == 0 || region->rows == 0 || region->slices == 0)
        return append_empty(call);
    ze_context_handle_t context = call->list->context;
    const struct migration_access access = access_of(region);
    const struct migration_range *to = &access.ranges[0];
    const struct migration_range *from = &access.ranges[1];
    bool plain_destination;
    bool plain_source;
    ze_result_t result =
        range_check(context, to->start, to->size, "the copy's destination", &plain_destination);
    if (result || (result = range_check(context, from->start, from->size, "the copy's source",
                                        &plain_source)))
        return result;
    if (memcmp(&region->destination, &region->source, sizeof region->source) == 0)
        return append_empty(call);
    if (region_overlaps(region))
        return result_fail(ZE_RESULT_ERROR_OVERLAPPING_REGIONS,
                           "the copy's source and destination overlap");

    struct copy_command *copy = append_new_command(call, sizeof *copy);
    if (!copy)
        return result_no_memory();
    copy->region = *region;
    copy->base.submit = submit_copy;
    copy->base.runtime.access = access;
    copy->base.runtime.start = plain_source ? RUNTIME_START_AFTER_WAITS : RUNTIME_START_ANY_TIME;
    copy->base.runtime.blocks =
        plain_destination || (plain_source && from->size > LARGEST_UPLOAD_AT_ONCE);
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
    const struct region region = region_of_run(dstptr, srcptr, size);
    return append_copy(&call, &region);
}

/* ---- Regions ---- */

/*
 * Gives one side's first byte and pitches. A flat region has a depth of 0. A pitch that no second
 * row or slice needs may be anything, so it is replaced.
 */
static ze_result_t describe_side(const void *base, const ze_copy_region_t *box, uint32_t row_pitch,
                                 uint32_t slice_pitch, struct region_side *side)
{
    side->row_pitch = box->height > 1 ? row_pitch : box->width;
    side->slice_pitch = box->depth > 1 ? slice_pitch : side->row_pitch * box->height;
    if (side->row_pitch < box->width || side->slice_pitch < side->row_pitch * box->height)
        return result_fail(ZE_RESULT_ERROR_INVALID_SIZE,
                           "pitches of %u and %u bytes are too small for %u rows of %u bytes",
                           row_pitch, slice_pitch, box->height, box->width);
    uint64_t slices_before = box->depth > 0 ? (uint64_t)box->originZ * slice_pitch : 0;
    uint64_t offset;
    if (__builtin_add_overflow((uint64_t)box->originY * row_pitch + box->originX, slices_before,
                               &offset) ||
        offset > PTRDIFF_MAX)
        return result_fail(ZE_RESULT_ERROR_INVALID_SIZE, "the region's origin is out of reach");
    side->address = (uintptr_t)base + offset;
    return ZE_RESULT_SUCCESS;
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
    struct region region = {.row_bytes = srcRegion->width,
                            .rows = srcRegion->height,
                            .slices = MAX(srcRegion->depth, 1)};
    if (dstRegion->width != region.row_bytes || dstRegion->height != region.rows ||
        MAX(dstRegion->depth, 1) != region.slices)
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the two regions differ in size");
    if ((result = describe_side(dstptr, dstRegion, dstPitch, dstSlicePitch, &region.destination)) ||
        (result = describe_side(srcptr, srcRegion, srcPitch, srcSlicePitch, &region.source)))
        return result;
    return append_copy(&call, &region);
}

/* ---- From another context ---- */

static xpud_status submit_through_host(struct list_command *command, xpud_queue *queue,
                                       xpud_event *job)
{
    struct copy_command *copy = CONTAINER_OF(command, struct copy_command, base);
    char *destination = address_to_pointer(copy->region.destination.address);
    const char *source = address_to_pointer(copy->region.source.address);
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
        status = xpud_copy(source_queue, piece, source + done, length, NULL);
        if (status == XPUD_OK)
            status = xpud_copy(queue, destination + done, piece, length, job);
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
    copy->region = region_of_run(dstptr, srcptr, size);
    copy->base.runtime.access = access_of(&copy->region);
    copy->source_context = handle_ref(hContextSrc);
    copy->base.submit = submit_through_host;
    copy->base.release = release_source_context;
    copy->base.runtime.start = RUNTIME_START_AFTER_ALL;
    copy->base.runtime.blocks = true;
    return append_command(&call, &copy->base);
}
