#include "client/level_zero/queue/command.h"

#include <stdlib.h>

#include "client/level_zero/device/clock.h"

static void command_destroy(struct runtime_command *runtime)
{
    struct list_command *command = CONTAINER_OF(runtime, struct list_command, runtime);
    if (command->release)
        command->release(command);
    for (uint32_t i = 0; i < command->wait_count; i++)
        handle_unref(command->waits[i]);
    handle_unref(command->signal);
    handle_unref(command->timed_event);
    handle_unref(command->context);
    free(command);
}

bool list_command_is_timed(const struct list_command *command)
{
    bool resets = command->runtime.signal_count > 0 && command->signal_counter.value == 0;
    return command->signal && !resets && event_pool_has_timestamps(command->signal->pool);
}

void list_command_time_by_host(struct list_command *command, ze_event_handle_t event)
{
    /* The runtime notes the start itself for a command that a counter-based event stands for. */
    if (event != command->signal || !event_is_counter_based(event))
        command->timed_event = handle_ref(event);
    command->runtime.start = RUNTIME_START_AFTER_ALL;
}

static xpud_status command_run(struct runtime_command *runtime, xpud_queue *queue, xpud_event *job)
{
    struct list_command *command = CONTAINER_OF(runtime, struct list_command, runtime);
    if (command->timed_event)
        command->timed_event->noted_start = clock_ticks_now();
    else if (!command->keeps_start && list_command_is_timed(command))
        command->signal->noted_start = 0;
    return command->submit ? command->submit(command, queue, job) : XPUD_OK;
}

static void command_loses_context(struct runtime_command *runtime, xpud_status status)
{
    context_keep_loss_reason(CONTAINER_OF(runtime, struct list_command, runtime)->context, status);
}

void *list_command_new(ze_context_handle_t context, size_t size, const struct append_call *call,
                       ze_event_handle_t skipped)
{
    size = round_up(size, sizeof(uint64_t));
    size_t each_wait = sizeof(struct runtime_counter) + sizeof(ze_event_handle_t);
    struct list_command *command = calloc(1, size + call->wait_count * each_wait);
    if (!command)
        return NULL;
    struct runtime_command *runtime = &command->runtime;
    runtime_command_init(runtime, command_destroy);
    runtime->run = command_run;
    runtime->loses_context = command_loses_context;
    command->context = handle_ref(context);

    struct runtime_counter *counters = (void *)((char *)command + size);
    runtime->waits = counters;
    command->waits = (void *)(counters + call->wait_count);
    for (uint32_t i = 0; i < call->wait_count; i++) {
        ze_event_handle_t event = call->waits[i];
        if (event == skipped)
            continue;
        command->waits[command->wait_count++] = handle_ref(event);
        if (!event_is_counter_based(event))
            counters[runtime->wait_count++] = event_counter(event, true);
    }

    command->signal = handle_ref(call->signal);
    runtime->signals = &command->signal_counter;
    if (call->signal && !event_is_counter_based(call->signal)) {
        command->signal_counter = event_counter(call->signal, true);
        runtime->signal_count = 1;
    }
    return command;
}

void *list_command_copy(const struct list_command *command, size_t size)
{
    const struct append_call call = {
        .signal = command->signal, .wait_count = command->wait_count, .waits = command->waits};
    struct list_command *copy = list_command_new(command->context, size, &call, NULL);
    if (!copy)
        return NULL;
    copy->runtime.start = command->runtime.start;
    copy->runtime.blocks = command->runtime.blocks;
    copy->runtime.access = command->runtime.access;
    copy->submit = command->submit;
    copy->release = command->release;
    copy->signal_counter = command->signal_counter;
    copy->timed_event = handle_ref(command->timed_event);
    copy->keeps_start = command->keeps_start;
    return copy;
}

/* Makes the event depend on the commands that its counter-based events stand for now. */
static bool add_dependencies(const struct list_command *command, struct runtime_event *event,
                             struct runtime_event *after)
{
    uint32_t count = command->wait_count - command->runtime.wait_count + (after != NULL);
    if (count == 0)
        return true;
    if (!runtime_event_reserve_dependencies(event, count))
        return false;
    if (after)
        runtime_event_depend_on(event, after);
    for (uint32_t i = 0; i < command->wait_count; i++) {
        struct runtime_event *other = latest_command_get(&command->waits[i]->signaller);
        if (other && other->queue != event->queue)
            runtime_event_depend_on(event, other);
        runtime_event_unref(other);
    }
    return true;
}

static xpud_status enqueue_captured(struct runtime_event *event, struct list_command *command,
                                    bool may_block)
{
    if (!command->capture)
        return runtime_enqueue_event(event, &command->runtime, may_block);
    struct list_command *copy = command->capture(command);
    xpud_status status =
        copy ? runtime_enqueue_event(event, &copy->runtime, may_block) : XPUD_ERROR_OUT_OF_MEMORY;
    list_command_unref(copy);
    return status;
}

xpud_status list_command_enqueue(struct list_command *command, struct runtime_queue *queue,
                                 struct runtime_event *after, bool skips_waits, bool may_block,
                                 struct runtime_event **enqueued)
{
    struct runtime_event *event = runtime_event_new(queue);
    if (!event || !add_dependencies(command, event, after)) {
        runtime_event_unref(event);
        return XPUD_ERROR_OUT_OF_MEMORY;
    }
    bool signals_by_ending = command->signal && event_is_counter_based(command->signal);
    event->skips_waits = skips_waits;
    event->profiled = signals_by_ending && list_command_is_timed(command);
    xpud_status status = enqueue_captured(event, command, may_block);
    if (status != XPUD_OK) {
        runtime_event_unref(event);
        return status;
    }
    if (signals_by_ending)
        latest_command_set(&command->signal->signaller, event);
    *enqueued = event;
    return XPUD_OK;
}
