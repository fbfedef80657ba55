#include "daemon/worker/commands.h"

#include <stdlib.h>

#include "daemon/backend/driver.h"
#include "daemon/worker/engine/engine.h"
#include "daemon/worker/queue/queue.h"
#include "proto/transport/spin.h"

/* It blocks on purpose: the commands behind it wait in the socket until there is a device. */
static void start(struct worker *worker, Xpud__Command *command, struct fd_list *fds)
{
    struct failure failure;
    worker->start = command;
    const struct driver *driver = driver_find(worker->driver_name, &failure);
    if (!driver || !journal_writer_init(&worker->journal, fds->fds[0], &failure))
        worker_abort(&failure);
    worker->backend = driver_load(driver, worker->cache_dir, &failure);
    if (!worker->backend)
        worker_abort(&failure);
    worker->device = worker->backend->device_open(command->start->uuid.data, &failure);
    if (!worker->device)
        worker_abort(&failure);
    struct device_stamps *stamps = &worker->journal.memory->device_stamps;
    if (worker->backend->stamps_pin &&
        !worker->backend->stamps_pin(worker->device, stamps, &failure))
        worker_abort(&failure);
    worker->has_spare_cores = spin_judge_cores(command->start->properties) == CORES_SPARE;
    worker->waker.may_use_thread = worker->has_spare_cores;
    worker_answer(worker, command->id, NULL);
}

static bool grant(struct worker *worker, const Xpud__Grant *message, struct failure *failure)
{
    struct context *context = context_find(worker, message->context, failure);
    struct resource *resource = context ? resource_find(worker, message->resource, failure) : NULL;
    return resource && context_grant(context, resource, failure);
}

static bool revoke_grant(struct worker *worker, const Xpud__Grant *message, struct failure *failure)
{
    struct context *context = context_find(worker, message->context, failure);
    struct resource *resource = context ? resource_find(worker, message->resource, failure) : NULL;
    if (resource)
        context_revoke(context, resource);
    return resource != NULL;
}

static bool start_queue(struct worker *worker, const Xpud__StartQueue *message, struct fd_list *fds,
                        struct failure *failure)
{
    struct context *context = context_find(worker, message->context, failure);
    return context && queue_open(context, message, fds, failure);
}

static bool resume_context(struct worker *worker, const Xpud__ResumeContext *message,
                           struct failure *failure)
{
    struct context *context = context_find(worker, message->context, failure);
    if (context)
        context_resume(context, (const struct failed_queues *)message->failed_queues.data);
    return context != NULL;
}

static bool release_context(struct worker *worker, uint64_t id, struct failure *failure)
{
    struct context *context = context_find(worker, id, failure);
    return context && ((worker->retirement.since_ns && context_release(context)) ||
                       fail(failure, NOT_READY, "the context is still using this worker"));
}

static void close_context(struct worker *worker, const Xpud__Command *command)
{
    struct failure failure;
    struct context *context = context_find(worker, command->close_context->context, &failure);
    if (context)
        context_close(context, command->id);
    else
        worker_answer(worker, command->id, NULL);
}

/* The commands that are answered at once. */
static bool run_quick(struct worker *worker, const Xpud__Command *command, struct fd_list *fds,
                      struct failure *failure)
{
    switch (command->body_case) {
    case XPUD__COMMAND__BODY_OPEN_CONTEXT:
        return context_open(worker, command->open_context->context, command->restoring, failure);
    case XPUD__COMMAND__BODY_RESUME_CONTEXT:
        return resume_context(worker, command->resume_context, failure);
    case XPUD__COMMAND__BODY_RELEASE_CONTEXT:
        return release_context(worker, command->release_context->context, failure);
    case XPUD__COMMAND__BODY_GRANT:
        return grant(worker, command->grant, failure);
    case XPUD__COMMAND__BODY_REVOKE:
        return revoke_grant(worker, command->revoke, failure);
    case XPUD__COMMAND__BODY_START_QUEUE:
        return start_queue(worker, command->start_queue, fds, failure);
    case XPUD__COMMAND__BODY_DRAIN:
        engine_drain(worker);
        return true;
    case XPUD__COMMAND__BODY_PING:
        resource_abort_if_stuck(worker, command->ping->driver_timeout_ns,
                                engine_oldest_in_flight(worker));
        return true;
    default:
        return fail(failure, PROTOCOL, "the worker got an unknown command");
    }
}

static void on_command(void *owner, void *message, struct fd_list *fds)
{
    struct worker *worker = owner;
    Xpud__Command *command = message;
    struct failure failure;
    switch (command->body_case) {
    case XPUD__COMMAND__BODY_START:
        start(worker, command, fds);
        return;
    case XPUD__COMMAND__BODY_CLOSE_CONTEXT:
        close_context(worker, command);
        break;
    case XPUD__COMMAND__BODY_MAP_SLAB:
        resource_map_slab(worker, command, fd_list_take(fds, 0));
        break;
    case XPUD__COMMAND__BODY_LOAD_MODULE:
        resource_load_module(worker, command, fd_list_take(fds, 0));
        break;
    case XPUD__COMMAND__BODY_SCRUB:
        resource_scrub(worker, command);
        break;
    case XPUD__COMMAND__BODY_DESTROY:
        resource_destroy(worker, command);
        break;
    default:
        if (run_quick(worker, command, fds, &failure))
            worker_answer(worker, command->id, NULL);
        else
            worker_refuse(worker, command, &failure);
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
