#include "client/level_zero/queue/engine.h"

#include "client/level_zero/event/host_wait.h"
#include "client/level_zero/queue/joint_barrier.h"

static const xpud_priority priorities[] = {
    [ZE_COMMAND_QUEUE_PRIORITY_NORMAL] = XPUD_PRIORITY_NORMAL,
    [ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW] = XPUD_PRIORITY_LOW,
    [ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH] = XPUD_PRIORITY_HIGH,
};

/* The flags are not looked at: each is a hint, or asks for the order that every engine keeps. */
ze_result_t engine_init(struct engine *engine, ze_context_handle_t context,
                        ze_device_handle_t device, const ze_command_queue_desc_t *desc)
{
    ze_result_t result = context_check_device(context, device);
    if (result || !desc)
        return result ? result : result_null_pointer();
    if (desc->mode > ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS || desc->priority >= LENGTH(priorities))
        return result_fail(ZE_RESULT_ERROR_INVALID_ENUMERATION,
                           "the queue's mode or priority is unknown");
    if (desc->ordinal != 0 || desc->index >= DEVICE_QUEUE_COUNT)
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                           "the device has no queue with ordinal %u and index %u", desc->ordinal,
                           desc->index);
    *engine = (struct engine){
        .context = handle_ref(context),
        .index = desc->index,
        .synchronous = desc->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
        .lease = {.lock = PTHREAD_MUTEX_INITIALIZER, .queue.priority = priorities[desc->priority]},
        .last = LATEST_COMMAND_NONE,
    };
    return ZE_RESULT_SUCCESS;
}

void engine_fini(struct engine *engine)
{
    runtime_context_poll(engine->context->runtime); /* Only an idle queue is kept for reuse. */
    pthread_mutex_lock(&engine->lease.lock);
    queue_pool_give_back(&engine->context->queues, &engine->lease);
    pthread_mutex_unlock(&engine->lease.lock);
    latest_command_set(&engine->last, NULL);
    list_command_unref(engine->barrier_part);
    handle_unref(engine->context);
}

static ze_result_t ensure_queue(struct engine *engine)
{
    ze_context_handle_t context = engine->context;
    ze_result_t result = context_open(context);
    if (result || engine->lease.queue.runtime)
        return result;
    return context_report(context, queue_pool_borrow(&context->queues, context->runtime,
                                                     context->backing, &engine->lease));
}

struct engine_submission engine_begin(struct engine *engine)
{
    pthread_mutex_lock(&engine->lease.lock);
    struct engine_submission submission = {.engine = engine, .result = ensure_queue(engine)};
    if (engine->synchronous) {
        struct runtime_event *last = latest_command_get(&engine->last);
        submission.may_block = !last || last->state == RUNTIME_ENDED;
        runtime_event_unref(last);
    }
    return submission;
}

/*
 * Whether the command waits only for the ordinary event that the engine's last command signals, and
 * nothing can have reset that since: not the host, a command or another process. DPC++'s first
 * adapter keeps an order this way.
 */
static bool waits_only_for_last_signal(const struct engine *engine,
                                       const struct list_command *command)
{
    ze_event_handle_t event = command->wait_count == 1 ? command->waits[0] : NULL;
    return event && event == engine->last_signal && event->signalling_engine == engine &&
           !event->commands_reset_it && !(event->pool->flags & ZE_EVENT_POOL_FLAG_IPC);
}

void engine_add(struct engine_submission *submission, struct list_command *command)
{
    if (submission->result)
        return;
    struct engine *engine = submission->engine;
    submission->may_block &= command->wait_count == 0;
    bool skips_waits = waits_only_for_last_signal(engine, command);
    /* Before the signal can come, since the host may then reset the event at once. */
    if (command->runtime.signal_count > 0)
        command->signal->signalling_engine = engine;
    struct runtime_event *event;
    struct runtime_event *barrier = joint_barrier_find(engine->barrier_part);
    xpud_status status = list_command_enqueue(command, engine->lease.queue.runtime, barrier,
                                              skips_waits, submission->may_block, &event);
    runtime_event_unref(barrier);
    engine->last_signal = status == XPUD_OK ? command->signal : NULL;
    if (status == XPUD_OK) {
        joint_barrier_note(&engine->barrier_part, command, event);
        runtime_event_unref(submission->last);
        submission->last = event;
        return;
    }
    ze_context_handle_t context = engine->context;
    submission->result = context_check_lost(context);
    if (!submission->result)
        submission->result = context_report(context, status);
    /* A call that has done half its work cannot be taken back or tried again. */
    if (submission->last && submission->result != ZE_RESULT_ERROR_DEVICE_LOST) {
        context_keep_loss_reason(context, status);
        runtime_context_lose(context->runtime, status);
        submission->result = context_check_lost(context);
    }
}

ze_result_t engine_end(struct engine_submission *submission, struct runtime_event **last)
{
    struct engine *engine = submission->engine;
    if (submission->last)
        latest_command_set(&engine->last, submission->last);
    else
        submission->last = latest_command_get(&engine->last);
    pthread_mutex_unlock(&engine->lease.lock);

    ze_result_t result = submission->result;
    if (!result && engine->synchronous)
        result =
            host_wait_for_command(engine->context, runtime_event_ref(submission->last), UINT64_MAX);
    if (!result && last)
        *last = submission->last;
    else
        runtime_event_unref(submission->last);
    return result;
}

ze_result_t engine_wait(struct engine *engine, uint64_t timeout_ns)
{
    return host_wait_for_command(engine->context, latest_command_get(&engine->last), timeout_ns);
}
