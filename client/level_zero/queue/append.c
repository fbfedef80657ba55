#include "client/level_zero/queue/append.h"

#include <stdlib.h>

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
        engine_add(&submission, command);
        ze_result_t result = engine_end(&submission, NULL);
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

ze_result_t append_empty(const struct append_call *call)
{
    return append_command(call, append_new_command(call, sizeof(struct list_command)));
}
