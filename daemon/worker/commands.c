#include "daemon/worker/commands.h"

#include <stdlib.h>

#include "daemon/ipc/start_fds.h"
#include "daemon/worker/engine/pause.h"

/* This blocks on purpose: later commands wait in the socket until there is a device. */
static void open_device(struct worker_process *worker, Xpud__Command *command, struct fd_list *fds)
{
    struct queue_set *queues = &worker->engine.queues;
    struct failure failure;
    worker->start = command;
    if (!journal_writer_init(&queues->journal, fds->fds[START_FD_JOURNAL], &failure) ||
        !turn_seat_open(&queues->seat, fds->fds[START_FD_SEAT + TURN_FD_PAGE],
                        fd_list_take(fds, START_FD_SEAT + TURN_FD_SOCKET), &failure) ||
        !worker_device_open(&worker->device, worker->driver_name, worker->cache_dir, command->start,
                            &queues->journal.memory->device_stamps, &failure))
        worker_abort(&failure);
    queues->waker.may_use_thread = worker->device.has_spare_cores;
    report_answer(worker->supervisor, command->id, NULL);
}

/* An instance comes with the slab of its variables, so that jobs can copy to and from them. */
static bool grant_resource(struct worker_process *worker, const Xpud__Grant *message,
                           struct failure *failure)
{
    struct worker_context *context =
        context_find(&worker->engine.contexts, message->context, failure);
    struct resource *resource =
        context ? resource_find(&worker->resources, message->resource, failure) : NULL;
    return resource && grants_add(&context->grants, resource, failure) &&
           (!resource->variables || grants_add(&context->grants, resource->variables, failure));
}

static bool revoke_resource(struct worker_process *worker, const Xpud__Grant *message,
                            struct failure *failure)
{
    struct worker_context *context =
        context_find(&worker->engine.contexts, message->context, failure);
    struct resource *resource =
        context ? resource_find(&worker->resources, message->resource, failure) : NULL;
    if (resource)
        context_revoke(context, resource);
    if (resource && resource->variables)
        context_revoke(context, resource->variables);
    return resource != NULL;
}

static void on_doorbell(uv_async_t *handle)
{
    queue_wake_counter_waiters(handle->data);
}

static bool grant_counters(struct worker_process *worker, const Xpud__GrantCounters *message,
                           const struct fd_list *fds, struct failure *failure)
{
    struct queue_set *queues = &worker->engine.queues;
    struct worker_context *context =
        context_find(&worker->engine.contexts, message->context, failure);
    return context &&
           doorbell_watcher_start(&queues->doorbell, queues->loop, fds->fds[COUNTER_FD_DOORBELL],
                                  on_doorbell, queues, failure) &&
           grants_add_counters(&context->grants, message->counters, message->count, fds->fds,
                               failure);
}

static bool revoke_counters(struct worker_process *worker, const Xpud__CountersHandle *message,
                            struct failure *failure)
{
    struct worker_context *context =
        context_find(&worker->engine.contexts, message->context, failure);
    if (context)
        grants_revoke_counters(&context->grants, message->counters);
    return context != NULL;
}

static bool start_queue(struct worker_process *worker, const Xpud__StartQueue *message,
                        struct fd_list *fds, struct failure *failure)
{
    struct worker_context *context =
        context_find(&worker->engine.contexts, message->context, failure);
    return context && context_open_queue(context, message, fds, failure);
}

/* The context may be closing. A queue that has closed meanwhile needs no limits. */
static void set_time_limits(struct worker_process *worker, const Xpud__StartQueue *message)
{
    const struct worker_context *context = map_find(&worker->engine.contexts, message->context);
    struct worker_queue *queue = context ? map_find(&context->queues, message->queue) : NULL;
    if (!queue)
        return;
    queue->clocks.run_limit_ns = message->run_limit_ns;
    queue->clocks.wait_limit_ns = message->wait_limit_ns;
}

static bool resume_context(struct worker_process *worker, const Xpud__ResumeContext *message,
                           struct failure *failure)
{
    struct worker_context *context =
        context_find(&worker->engine.contexts, message->context, failure);
    if (context)
        context_resume(context, (const struct failed_queues *)message->failed_queues.data);
    return context != NULL;
}

static bool release_context(struct worker_process *worker, uint64_t id, struct failure *failure)
{
    struct worker_context *context = context_find(&worker->engine.contexts, id, failure);
    return context && ((worker->engine.retirement.since_ns && context_release(context)) ||
                       fail(failure, NOT_READY, "the context is still using this worker"));
}

static void close_context(struct worker_process *worker, const Xpud__Command *command)
{
    struct failure failure;
    struct worker_context *context =
        context_find(&worker->engine.contexts, command->close_context->context, &failure);
    if (context)
        context_close(context, command->id);
    else
        report_answer(worker->supervisor, command->id, NULL);
}

/* Carries out a command that needs no waiting, and leaves the answer to the caller. */
static bool run_immediate_command(struct worker_process *worker, const Xpud__Command *command,
                                  struct fd_list *fds, struct failure *failure)
{
    switch (command->body_case) {
    case XPUD__COMMAND__BODY_OPEN_CONTEXT:
        return context_open(&worker->engine.contexts, &worker->engine.queues,
                            command->open_context->context, command->restoring, failure);
    case XPUD__COMMAND__BODY_RESUME_CONTEXT:
        return resume_context(worker, command->resume_context, failure);
    case XPUD__COMMAND__BODY_RELEASE_CONTEXT:
        return release_context(worker, command->release_context->context, failure);
    case XPUD__COMMAND__BODY_GRANT:
        return grant_resource(worker, command->grant, failure);
    case XPUD__COMMAND__BODY_REVOKE:
        return revoke_resource(worker, command->revoke, failure);
    case XPUD__COMMAND__BODY_GRANT_COUNTERS:
        return grant_counters(worker, command->grant_counters, fds, failure);
    case XPUD__COMMAND__BODY_REVOKE_COUNTERS:
        return revoke_counters(worker, command->revoke_counters, failure);
    case XPUD__COMMAND__BODY_START_QUEUE:
        return start_queue(worker, command->start_queue, fds, failure);
    case XPUD__COMMAND__BODY_SET_TIME_LIMITS:
        set_time_limits(worker, command->set_time_limits);
        return true;
    case XPUD__COMMAND__BODY_UNPAUSE:
        pause_end(&worker->engine.queues);
        return true;
    case XPUD__COMMAND__BODY_DRAIN:
        engine_drain(&worker->engine);
        return true;
    case XPUD__COMMAND__BODY_PING:
        call_pool_abort_if_hung(&worker->resources.calls, command->ping->driver_timeout_ns,
                                engine_oldest_span_number(&worker->engine));
        return true;
    default:
        return fail(failure, PROTOCOL, "the worker got an unknown command");
    }
}

static void on_command(void *owner, void *message, struct fd_list *fds)
{
    struct worker_process *worker = owner;
    Xpud__Command *command = message;
    struct failure failure;
    switch (command->body_case) {
    case XPUD__COMMAND__BODY_START:
        open_device(worker, command, fds);
        return;
    case XPUD__COMMAND__BODY_CLOSE_CONTEXT:
        close_context(worker, command);
        break;
    case XPUD__COMMAND__BODY_MAP_SLAB:
        resource_map_slab(&worker->resources, command, fd_list_take(fds, 0));
        break;
    case XPUD__COMMAND__BODY_LOAD_MODULE:
        resource_load_module(&worker->resources, command, fd_list_take(fds, 0));
        break;
    case XPUD__COMMAND__BODY_ATTACH_KERNELS:
        resource_attach_kernels(&worker->resources, command);
        break;
    case XPUD__COMMAND__BODY_SCRUB:
        resource_scrub(&worker->resources, command);
        break;
    case XPUD__COMMAND__BODY_DESTROY:
        resource_destroy(&worker->resources, command);
        break;
    case XPUD__COMMAND__BODY_PAUSE:
        pause_begin(&worker->engine.queues, command);
        break;
    case XPUD__COMMAND__BODY_HOST_FILE:
        slab_move_host_file(&worker->mover, command, fd_list_take(fds, 0));
        break;
    case XPUD__COMMAND__BODY_COPY_SLABS:
        slab_move_copy(&worker->mover, command);
        break;
    case XPUD__COMMAND__BODY_DETACH_SLAB:
        slab_move_detach(&worker->mover, command);
        break;
    case XPUD__COMMAND__BODY_ATTACH_SLAB:
        slab_move_attach(&worker->mover, command, fd_list_take(fds, 0));
        break;
    default:
        if (run_immediate_command(worker, command, fds, &failure))
            report_answer(worker->supervisor, command->id, NULL);
        else
            report_refusal(worker->supervisor, command, &failure);
    }
    message_free(command);
}

/* With no supervisor there is nobody to work for, and kernels may be running: leave at once. */
static void on_closed(UNUSED void *owner, const struct failure *why)
{
    if (why)
        worker_abort(why);
    _exit(EXIT_FAILURE);
}

const struct channel_ops supervisor_channel_ops = {
    .format = {.type = &xpud__command__descriptor},
    .received = on_command,
    .closed = on_closed,
};
