/*
 * Fills. libxpud fills only the context's memory, and only whole patterns at a multiple of their
 * size. Level Zero asks for neither, so other fills are put together here.
 */
#include <string.h>

#include "client/level_zero/append/range.h"

struct fill_command {
    struct list_command base;
    char *destination;
    size_t size;
    size_t pattern_size;
    /* The pattern twice, so that it can be read from any of its bytes on. */
    uint8_t patterns[2 * DEVICE_LARGEST_FILL_PATTERN];
};

/* Submits one job for the aligned middle, and smaller patterns for what lies around it. */
static xpud_status submit_fill(struct list_command *command, xpud_queue *queue, xpud_event *job)
{
    struct fill_command *fill = CONTAINER_OF(command, struct fill_command, base);
    xpud_status status = XPUD_OK;
    for (size_t done = 0; done < fill->size && status == XPUD_OK;) {
        char *start = fill->destination + done;
        size_t left = fill->size - done;
        size_t unit = fill->pattern_size;
        while (unit > 1 && (unit > left || (uintptr_t)start % unit != 0))
            unit /= 2;
        size_t size = unit == fill->pattern_size ? left & ~(unit - 1) : unit;
        const uint8_t *pattern = fill->patterns + (done & (fill->pattern_size - 1));
        status = xpud_fill(queue, start, pattern, unit, size, job);
        done += size;
    }
    return status;
}

/* Writes the pattern once, and then doubles what has been written. */
static xpud_status submit_plain_fill(struct list_command *command, xpud_queue *queue,
                                     xpud_event *job)
{
    struct fill_command *fill = CONTAINER_OF(command, struct fill_command, base);
    char *start = fill->destination;
    size_t done = MIN(fill->size, fill->pattern_size);
    xpud_status status = xpud_copy(queue, start, fill->patterns, done, job);
    for (; done < fill->size && status == XPUD_OK; done *= 2)
        status = xpud_copy(queue, start + done, start, MIN(done, fill->size - done), job);
    return status;
}

/* Halves a pattern whose halves are the same, since a shorter one is more often aligned. */
static size_t shortest_pattern(const uint8_t *pattern, size_t size)
{
    while (size > 1 && memcmp(pattern, pattern + size / 2, size / 2) == 0)
        size /= 2;
    return size;
}

ze_result_t zeCommandListAppendMemoryFill(ze_command_list_handle_t hCommandList, void *ptr,
                                          const void *pattern, size_t pattern_size, size_t size,
                                          ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                          ze_event_handle_t *phWaitEvents)
{
    struct append_call call = {hCommandList, hSignalEvent, numWaitEvents, phWaitEvents};
    ze_result_t result = append_check(&call);
    if (result || !pattern)
        return result ? result : result_null_pointer();
    if (__builtin_popcountll(pattern_size) != 1 || pattern_size > DEVICE_LARGEST_FILL_PATTERN)
        return result_fail(ZE_RESULT_ERROR_INVALID_SIZE,
                           "a pattern has %zu bytes, which is not a power of two up to %d",
                           pattern_size, DEVICE_LARGEST_FILL_PATTERN);
    bool plain;
    result = range_check(hCommandList->context, ptr, size, "the fill's range", &plain);
    if (result)
        return result;
    if (size == 0)
        return append_empty(&call);

    struct fill_command *fill = append_new_command(&call, sizeof *fill);
    if (!fill)
        return result_no_memory();
    bool aligned = (((uintptr_t)ptr | size) & (pattern_size - 1)) == 0;
    if (!aligned) {
        pattern_size = shortest_pattern(pattern, pattern_size);
        aligned = (((uintptr_t)ptr | size) & (pattern_size - 1)) == 0;
    }
    fill->destination = ptr;
    fill->size = size;
    fill->pattern_size = pattern_size;
    memcpy(fill->patterns, pattern, pattern_size);
    memcpy(fill->patterns + pattern_size, pattern, pattern_size);
    fill->base.submit = plain ? submit_plain_fill : submit_fill;
    fill->base.runtime.access.ranges[0] = (struct migration_range){ptr, size, true};
    fill->base.runtime.blocks = plain;
    if (!aligned)
        fill->base.runtime.start = RUNTIME_START_AFTER_WAITS;
    return append_command(&call, &fill->base);
}
