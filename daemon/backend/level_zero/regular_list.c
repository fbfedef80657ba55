#include "daemon/backend/level_zero/regular_list.h"

#include "daemon/backend/level_zero/device.h"

#define EVENT_COUNT 3

void level_zero_command_queue_fini(struct level_zero_command_queue *command_queue)
{
    if (command_queue->handle)
        zeCommandQueueDestroy(command_queue->handle);
}

static void list_events(struct regular_list *regular, ze_event_handle_t *events[EVENT_COUNT])
{
    events[0] = &regular->chain.wait;
    events[1] = &regular->chain.begin;
    events[2] = &regular->chain.end;
}

static bool make_events(struct regular_list *regular, const struct level_zero_context *context,
                        struct failure *failure)
{
    regular->pool = level_zero_context_new_event_pool(context, EVENT_COUNT, failure);
    if (!regular->pool)
        return false;
    ze_event_handle_t *events[EVENT_COUNT];
    list_events(regular, events);
    for (uint32_t i = 0; i < EVENT_COUNT; i++) {
        *events[i] = level_zero_context_new_event(regular->pool, i, failure);
        if (!*events[i])
            return false;
    }
    return true;
}

static bool regular_list_init(struct regular_list *regular,
                              struct level_zero_command_queue *command_queue,
                              struct failure *failure)
{
    const struct level_zero_context *context = &command_queue->device->context;
    if (!command_queue->handle)
        command_queue->handle =
            level_zero_context_new_queue(context, command_queue->priority, failure);
    if (!command_queue->handle || !make_events(regular, context, failure))
        return false;

    ze_fence_desc_t description = {.stype = ZE_STRUCTURE_TYPE_FENCE_DESC};
    ze_fence_handle_t fence;
    if (!api_check(zeFenceCreate(command_queue->handle, &description, &fence), "create a fence",
                   failure))
        return false;
    regular->fence = fence;
    regular->list =
        (struct job_list){.device = command_queue->device,
                          .handle = level_zero_context_new_regular_list(context, failure),
                          .is_regular = true};
    return regular->list.handle != NULL;
}

bool regular_list_begin(struct regular_list *regular,
                        struct level_zero_command_queue *command_queue, struct failure *failure)
{
    regular->chain.list = &regular->list;
    regular->chain.job_count = 0;
    return regular->list.handle || regular_list_init(regular, command_queue, failure);
}

bool regular_list_finish(struct regular_list *regular, struct failure *failure)
{
    regular->finished =
        job_chain_finish(&regular->chain, failure) &&
        api_check(zeCommandListClose(regular->list.handle), "close a list", failure);
    return regular->finished;
}

/*
 * Each wait is submitted after the command that signals its event. Both may go to one engine, which
 * would otherwise wait for ever.
 */
bool regular_list_execute(struct regular_list *regular,
                          const struct level_zero_command_queue *command_queue,
                          struct job_list *immediate, ze_event_handle_t wait, ze_event_handle_t end,
                          struct failure *failure)
{
    bool released =
        wait ? job_list_signal_after(immediate, wait, regular->chain.wait, failure)
             : api_check(zeEventHostSignal(regular->chain.wait), "start a list", failure);
    regular->in_flight =
        released &&
        api_check(zeCommandQueueExecuteCommandLists(command_queue->handle, 1, &regular->list.handle,
                                                    regular->fence),
                  "execute a list", failure) &&
        job_list_signal_after(immediate, regular->chain.end, end, failure);
    return regular->in_flight || job_list_fail_as_device_lost(failure);
}

bool regular_list_reset_events(struct regular_list *regular, struct failure *failure)
{
    regular->in_flight = false;
    ze_event_handle_t *events[EVENT_COUNT];
    list_events(regular, events);
    for (size_t i = 0; i < EVENT_COUNT; i++) {
        if (!api_check(zeEventHostReset(*events[i]), "reset an event", failure))
            return false;
    }
    return api_check(zeFenceReset(regular->fence), "reset a fence", failure);
}

void regular_list_clear(struct regular_list *regular)
{
    regular->finished = false;
    if (!regular->list.handle || regular->list.wide_fills >= WIDE_FILLS_PER_LIST ||
        zeCommandListReset(regular->list.handle) != ZE_RESULT_SUCCESS)
        regular_list_fini(regular);
}

void regular_list_fini(struct regular_list *regular)
{
    if (regular->list.handle)
        zeCommandListDestroy(regular->list.handle);
    if (regular->fence)
        zeFenceDestroy(regular->fence);
    ze_event_handle_t *events[EVENT_COUNT];
    list_events(regular, events);
    for (size_t i = 0; i < EVENT_COUNT; i++) {
        if (*events[i])
            zeEventDestroy(*events[i]);
    }
    if (regular->pool)
        zeEventPoolDestroy(regular->pool);
    *regular = (struct regular_list){0};
}
