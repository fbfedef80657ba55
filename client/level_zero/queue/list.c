#include "client/level_zero/queue/list.h"

#include <stdlib.h>

/* ---- Creating and destroying ---- */

static void drop_commands(ze_command_list_handle_t list)
{
    for (size_t i = 0; i < list->count; i++)
        list_command_unref(list->commands[i]);
    list->count = 0;
    list->closed = false;
}

static void list_destroy(struct handle *handle)
{
    ze_command_list_handle_t list = CONTAINER_OF(handle, struct _ze_command_list_handle_t, handle);
    if (list->engine)
        engine_fini(list->engine);
    drop_commands(list);
    handle_unref(list->context);
    free(list->engine);
    free(list->commands);
    free(list);
}

static ze_command_list_handle_t list_new(ze_context_handle_t context)
{
    ze_command_list_handle_t list = calloc(1, sizeof *list);
    if (list) {
        handle_init(&list->handle, HANDLE_COMMAND_LIST, list_destroy);
        list->context = handle_ref(context);
    }
    return list;
}

/* The flags are not looked at: each is a hint, or asks for the order that every list keeps. */
ze_result_t zeCommandListCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                const ze_command_list_desc_t *desc,
                                ze_command_list_handle_t *phCommandList)
{
    ze_result_t result = context_check_device(hContext, hDevice);
    if (result)
        return result;
    if (!desc || !phCommandList)
        return result_null_pointer();
    if (desc->commandQueueGroupOrdinal != 0)
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                           "the device has no queue group with ordinal %u",
                           desc->commandQueueGroupOrdinal);
    *phCommandList = list_new(hContext);
    return *phCommandList ? ZE_RESULT_SUCCESS : result_no_memory();
}

ze_result_t zeCommandListCreateImmediate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                         const ze_command_queue_desc_t *altdesc,
                                         ze_command_list_handle_t *phCommandList)
{
    if (!phCommandList)
        return result_null_pointer();
    struct engine *engine = malloc(sizeof *engine);
    ze_result_t result =
        engine ? engine_init(engine, hContext, hDevice, altdesc) : result_no_memory();
    if (result) {
        free(engine);
        return result;
    }
    *phCommandList = list_new(hContext);
    if (!*phCommandList) {
        engine_fini(engine);
        free(engine);
        return result_no_memory();
    }
    (*phCommandList)->engine = engine;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListDestroy(ze_command_list_handle_t hCommandList)
{
    return handle_release(hCommandList, HANDLE_COMMAND_LIST);
}

ze_result_t zeCommandListClose(ze_command_list_handle_t hCommandList)
{
    if (!handle_is(hCommandList, HANDLE_COMMAND_LIST))
        return result_bad_handle();
    if (!hCommandList->engine)
        hCommandList->closed = true;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListReset(ze_command_list_handle_t hCommandList)
{
    if (!handle_is(hCommandList, HANDLE_COMMAND_LIST))
        return result_bad_handle();
    if (!hCommandList->engine)
        drop_commands(hCommandList);
    return ZE_RESULT_SUCCESS;
}

/* ---- Questions ---- */

static ze_result_t check_immediate(ze_command_list_handle_t list)
{
    if (!handle_is(list, HANDLE_COMMAND_LIST))
        return result_bad_handle();
    if (!list->engine)
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the command list is not immediate");
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListGetDeviceHandle(ze_command_list_handle_t hCommandList,
                                         ze_device_handle_t *phDevice)
{
    return HANDLE_ANSWER(hCommandList, HANDLE_COMMAND_LIST, phDevice,
                         hCommandList->context->device);
}

ze_result_t zeCommandListGetContextHandle(ze_command_list_handle_t hCommandList,
                                          ze_context_handle_t *phContext)
{
    return HANDLE_ANSWER(hCommandList, HANDLE_COMMAND_LIST, phContext, hCommandList->context);
}

ze_result_t zeCommandListGetOrdinal(ze_command_list_handle_t hCommandList, uint32_t *pOrdinal)
{
    return HANDLE_ANSWER(hCommandList, HANDLE_COMMAND_LIST, pOrdinal, 0);
}

ze_result_t zeCommandListIsImmediate(ze_command_list_handle_t hCommandList, ze_bool_t *pIsImmediate)
{
    return HANDLE_ANSWER(hCommandList, HANDLE_COMMAND_LIST, pIsImmediate,
                         hCommandList->engine != NULL);
}

ze_result_t zeCommandListImmediateGetIndex(ze_command_list_handle_t hCommandListImmediate,
                                           uint32_t *pIndex)
{
    ze_result_t result = check_immediate(hCommandListImmediate);
    return result ? result
                  : HANDLE_ANSWER(hCommandListImmediate, HANDLE_COMMAND_LIST, pIndex,
                                  hCommandListImmediate->engine->index);
}

ze_result_t zeCommandListHostSynchronize(ze_command_list_handle_t hCommandList, uint64_t timeout)
{
    ze_result_t result = check_immediate(hCommandList);
    return result ? result : engine_wait(hCommandList->engine, timeout);
}

/* ---- Appending ---- */

static ze_result_t check_event(ze_command_list_handle_t list, ze_event_handle_t event)
{
    if (!handle_is(event, HANDLE_EVENT))
        return result_bad_handle();
    if (event->pool->context != list->context)
        return result_fail(ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
                           "an event belongs to another context than the command list");
    return ZE_RESULT_SUCCESS;
}

ze_result_t append_check(const struct append_call *call)
{
    ze_command_list_handle_t list = call->list;
    if (!handle_is(list, HANDLE_COMMAND_LIST))
        return result_bad_handle();
    if (list->closed)
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                           "the command list is closed; reset it first");
    if (call->wait_count > 0 && !call->waits)
        return result_fail(ZE_RESULT_ERROR_INVALID_SIZE, "the list of events to wait for is NULL");
    ze_result_t result = call->signal ? check_event(list, call->signal) : ZE_RESULT_SUCCESS;
    for (uint32_t i = 0; i < call->wait_count && !result; i++)
        result = check_event(list, call->waits[i]);
    return result ? result : context_open(list->context);
}

/*
 * To keep an order, DPC++ makes each command wait for the signal of the one before it. In a regular
 * list nothing can come between the two, so that wait is left out.
 */
void *append_new_command(const struct append_call *call, size_t size)
{
    ze_command_list_handle_t list = call->list;
    const struct list_command *previous = list->count ? list->commands[list->count - 1] : NULL;
    bool signalled = previous && previous->signal_counter.value > 0;
    return list_command_new(list->context, size, call, signalled ? previous->signal : NULL);
}

static bool make_room(ze_command_list_handle_t list)
{
    if (list->count < list->capacity)
        return true;
    size_t capacity = MAX(2 * list->capacity, 8);
    struct list_command **commands =
        reallocarray(list->commands, capacity, sizeof(struct list_command *));
    if (!commands)
        return false;
    list->commands = commands;
    list->capacity = capacity;
    return true;
}

ze_result_t append_command(const struct append_call *call, struct list_command *command)
{
    ze_command_list_handle_t list = call->list;
    if (!command)
        return result_no_memory();
    bool is_one_job = command->submit && !command->runtime.blocks &&
                      command->runtime.start == RUNTIME_START_ANY_TIME;
    if (!is_one_job && list_command_is_timed(command))
        list_command_time_by_host(command, command->signal);
    if (list->engine) {
        struct engine_submission submission = engine_begin(list->engine);
        submission_add(&submission, command);
        ze_result_t result = submission_end(&submission, NULL);
        list_command_unref(command);
        return result;
    }
    if (!make_room(list)) {
        list_command_unref(command);
        return result_no_memory();
    }
    list->commands[list->count++] = command;
    return ZE_RESULT_SUCCESS;
}

/* ---- Executing regular lists ---- */

ze_result_t lists_check(ze_context_handle_t context, uint32_t count,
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

void lists_submit(struct engine_submission *submission, uint32_t count,
                  const ze_command_list_handle_t *lists)
{
    for (uint32_t i = 0; i < count; i++) {
        for (size_t j = 0; j < lists[i]->count; j++)
            submission_add(submission, lists[i]->commands[j]);
    }
}

ze_result_t zeCommandListImmediateAppendCommandListsExp(
    ze_command_list_handle_t hCommandListImmediate, uint32_t numCommandLists,
    ze_command_list_handle_t *phCommandLists, ze_event_handle_t hSignalEvent,
    uint32_t numWaitEvents, ze_event_handle_t *phWaitEvents)
{
    ze_command_list_handle_t list = hCommandListImmediate;
    struct append_call call = {list, hSignalEvent, numWaitEvents, phWaitEvents};
    ze_result_t result = check_immediate(list);
    if (result || (result = append_check(&call)) ||
        (result = lists_check(list->context, numCommandLists, phCommandLists)))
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
        submission_add(&submission, before);
        lists_submit(&submission, numCommandLists, phCommandLists);
        submission_add(&submission, after);
        result = submission_end(&submission, NULL);
        list_command_unref(after);
    }
    list_command_unref(before);
    return after ? result : result_no_memory();
}
