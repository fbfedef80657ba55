/* Executes regular lists, on a command queue or as a part of an immediate list. */
#include "client/level_zero/queue/append.h"
#include "client/level_zero/queue/command_queue.h"
#include "client/level_zero/queue/fence.h"

static ze_result_t check_lists(ze_context_handle_t context, uint32_t count,
                               const ze_command_list_handle_t *lists)
{
    if (!lists)
        return result_null_pointer();
    if (count == 0)
        return result_fail(ZE_RESULT_ERROR_INVALID_SIZE, "there are no command lists to execute");
    for (uint32_t i = 0; i < count; i++) {
        if (!handle_is(lists[i], HANDLE_COMMAND_LIST))
            return result_bad_handle();
        if (lists[i]->engine)
            return result_fail(ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
                               "command list %u is immediate", i);
        if (lists[i]->context != context || !lists[i]->closed)
            return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, "command list %u %s", i,
                               lists[i]->closed ? "belongs to another context" : "is not closed");
    }
    return ZE_RESULT_SUCCESS;
}

static void submit_lists(struct engine_submission *submission, uint32_t count,
                         const ze_command_list_handle_t *lists)
{
    for (uint32_t i = 0; i < count; i++) {
        for (size_t j = 0; j < lists[i]->count; j++)
            engine_add(submission, lists[i]->commands[j]);
    }
}

ze_result_t zeCommandQueueExecuteCommandLists(ze_command_queue_handle_t hCommandQueue,
                                              uint32_t numCommandLists,
                                              ze_command_list_handle_t *phCommandLists,
                                              ze_fence_handle_t hFence)
{
    if (!handle_is(hCommandQueue, HANDLE_COMMAND_QUEUE))
        return result_bad_handle();
    struct engine *engine = &hCommandQueue->engine;
    ze_result_t result = check_lists(engine->context, numCommandLists, phCommandLists);
    if (result || (result = fence_check(hFence, engine)))
        return result;
    struct engine_submission submission = engine_begin(engine);
    submit_lists(&submission, numCommandLists, phCommandLists);
    struct runtime_event *last;
    result = engine_end(&submission, hFence ? &last : NULL);
    if (!result && hFence)
        fence_signal_after(hFence, last);
    return result;
}

ze_result_t zeCommandListImmediateAppendCommandListsExp(
    ze_command_list_handle_t hCommandListImmediate, uint32_t numCommandLists,
    ze_command_list_handle_t *phCommandLists, ze_event_handle_t hSignalEvent,
    uint32_t numWaitEvents, ze_event_handle_t *phWaitEvents)
{
    ze_command_list_handle_t list = hCommandListImmediate;
    struct append_call call = {list, hSignalEvent, numWaitEvents, phWaitEvents};
    ze_result_t result = list_check_immediate(list);
    if (result || (result = append_check(&call)) ||
        (result = check_lists(list->context, numCommandLists, phCommandLists)))
        return result;

    call.signal = NULL;
    struct list_command *before = append_new_command(&call, sizeof *before);
    call = (struct append_call){.list = list, .signal = hSignalEvent};
    struct list_command *after = before ? append_new_command(&call, sizeof *after) : NULL;
    if (after) {
        if (list_command_is_timed(after)) {
            list_command_time_by_host(before, hSignalEvent);
            after->keeps_start = true;
            after->runtime.start = RUNTIME_START_AFTER_ALL;
        }
        struct engine_submission submission = engine_begin(list->engine);
        engine_add(&submission, before);
        submit_lists(&submission, numCommandLists, phCommandLists);
        engine_add(&submission, after);
        result = engine_end(&submission, NULL);
        list_command_unref(after);
    }
    list_command_unref(before);
    return after ? result : result_no_memory();
}
