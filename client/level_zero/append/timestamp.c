/* Commands that write timestamps to memory. The host writes them when their turn has come. */
#include "client/level_zero/append/range.h"
#include "client/level_zero/device/clock.h"
#include "client/level_zero/event/timestamps.h"

/* ---- The present time ---- */

struct clock_command {
    struct list_command base;
    uint64_t *destination;
};

static xpud_status submit_clock(struct list_command *command, xpud_queue *queue, xpud_event *job)
{
    uint64_t now = clock_ticks_now();
    return xpud_copy(queue, CONTAINER_OF(command, struct clock_command, base)->destination, &now,
                     sizeof now, job);
}

ze_result_t zeCommandListAppendWriteGlobalTimestamp(ze_command_list_handle_t hCommandList,
                                                    uint64_t *dstptr,
                                                    ze_event_handle_t hSignalEvent,
                                                    uint32_t numWaitEvents,
                                                    ze_event_handle_t *phWaitEvents)
{
    struct append_call call = {hCommandList, hSignalEvent, numWaitEvents, phWaitEvents};
    bool plain;
    ze_result_t result = append_check(&call);
    if (result || (result = range_check(hCommandList->context, dstptr, sizeof *dstptr,
                                        "the timestamp's place", &plain)))
        return result;
    struct clock_command *clock = append_new_command(&call, sizeof *clock);
    if (!clock)
        return result_no_memory();
    clock->destination = dstptr;
    clock->base.submit = submit_clock;
    clock->base.runtime.access.ranges[0] = (struct migration_range){dstptr, sizeof *dstptr, true};
    clock->base.runtime.start = RUNTIME_START_AFTER_ALL;
    return append_command(&call, &clock->base);
}

/* ---- Events' times ---- */

struct timestamp_query {
    ze_event_handle_t event; /* a reference */
    char *destination;
    struct runtime_event *signaller; /* a reference, or NULL; see capture_queries */
};

struct query_command {
    struct list_command base;
    uint32_t count;
    struct timestamp_query queries[];
};

static xpud_status submit_queries(struct list_command *command, xpud_queue *queue, xpud_event *job)
{
    struct query_command *all = CONTAINER_OF(command, struct query_command, base);
    xpud_status status = XPUD_OK;
    for (uint32_t i = 0; i < all->count && status == XPUD_OK; i++) {
        const struct timestamp_query *query = &all->queries[i];
        ze_kernel_timestamp_result_t times = event_timestamps(query->event, query->signaller);
        status = xpud_copy(queue, query->destination, &times, sizeof times, job);
    }
    return status;
}

static void release_queries(struct list_command *command)
{
    struct query_command *all = CONTAINER_OF(command, struct query_command, base);
    for (uint32_t i = 0; i < all->count; i++) {
        runtime_event_unref(all->queries[i].signaller);
        handle_unref(all->queries[i].event);
    }
}

/* By the time of the query's turn, a counter-based event may stand for a later command. */
static struct list_command *capture_queries(struct list_command *command)
{
    const struct query_command *all = CONTAINER_OF(command, struct query_command, base);
    struct query_command *copy =
        list_command_copy(command, sizeof *all + all->count * sizeof all->queries[0]);
    if (!copy)
        return NULL;
    for (; copy->count < all->count; copy->count++) {
        const struct timestamp_query *query = &all->queries[copy->count];
        copy->queries[copy->count] =
            (struct timestamp_query){handle_ref(query->event), query->destination,
                                     latest_command_get(&query->event->signaller)};
    }
    return &copy->base;
}

ze_result_t
zeCommandListAppendQueryKernelTimestamps(ze_command_list_handle_t hCommandList, uint32_t numEvents,
                                         ze_event_handle_t *phEvents, void *dstptr,
                                         const size_t *pOffsets, ze_event_handle_t hSignalEvent,
                                         uint32_t numWaitEvents, ze_event_handle_t *phWaitEvents)
{
    struct append_call call = {hCommandList, hSignalEvent, numWaitEvents, phWaitEvents};
    ze_result_t result = append_check(&call);
    if (result || !phEvents || !dstptr)
        return result ? result : result_null_pointer();
    struct query_command *all =
        append_new_command(&call, sizeof *all + numEvents * sizeof all->queries[0]);
    if (!all)
        return result_no_memory();
    all->base.submit = submit_queries;
    all->base.capture = capture_queries;
    all->base.release = release_queries;
    all->base.runtime.start = RUNTIME_START_AFTER_ALL;
    size_t extent = 0;
    size_t size = sizeof(ze_kernel_timestamp_result_t);
    for (uint32_t i = 0; i < numEvents; i++) {
        char *place = address_to_pointer((uintptr_t)dstptr + (pOffsets ? pOffsets[i] : i * size));
        bool plain;
        if ((result = event_check_timestamps(phEvents[i])) ||
            (result =
                 range_check(hCommandList->context, place, size, "a timestamp's place", &plain))) {
            list_command_unref(&all->base);
            return result;
        }
        all->queries[all->count++] =
            (struct timestamp_query){.event = handle_ref(phEvents[i]), .destination = place};
        extent = MAX(extent, (size_t)(place - (char *)dstptr) + size);
    }
    all->base.runtime.access.ranges[0] = (struct migration_range){dstptr, extent, true};
    return append_command(&call, &all->base);
}
