#include "daemon/supervisor/workers/worker.h"

#include <stdlib.h>

#include "daemon/log/log.h"

struct worker *worker_new(struct worker_table *table, struct device *device, struct tenant *tenant,
                          enum worker_role role, struct failure *failure)
{
    struct share *share = worker_table_open_share(table, device, tenant, failure);
    struct worker *worker = share ? calloc(1, sizeof *worker) : NULL;
    if (!worker) {
        fail_no_memory(failure);
        return NULL;
    }
    worker->services = table->services;
    worker->table = table;
    worker->device = device;
    worker->tenant = tenant;
    worker->share = share;
    worker->role = role;
    worker_table_start_checks(table);
    list_init(&worker->slabs);
    list_init(&worker->calls);
    list_append(&table->all, &worker->link);
    return worker;
}

void worker_free(struct worker *worker)
{
    list_remove(&worker->link);
    map_fini(&worker->contexts);
    map_fini(&worker->modules);
    free(worker);
}

struct log_subject worker_subject(const struct worker *worker, const struct failure *failure)
{
    return (struct log_subject){.tenant = worker->tenant->name,
                                .device = &worker->device->description.index,
                                .error = failure ? code_name(failure->code) : NULL};
}

struct confinement worker_confinement(const struct worker *worker)
{
    return (struct confinement){worker->services->sandbox, worker->device->driver,
                                worker->tenant->cache_dir};
}

struct child_output_source worker_output_source(const struct worker *worker)
{
    return (struct child_output_source){worker->tenant->name, &worker->device->description.index,
                                        &worker->tenant->log};
}

/* ---- Commands and their answers ---- */

void worker_call(struct worker *worker, struct call *call, Xpud__Command *command, int fd,
                 call_done_fn *done)
{
    worker_call_with_fds(worker, call, command, &fd, fd >= 0, done);
}

void worker_call_with_fds(struct worker *worker, struct call *call, Xpud__Command *command,
                          const int *fds, size_t fd_count, call_done_fn *done)
{
    if (!worker->child) {
        done(call, &(struct answer){.failure = &worker->loss});
        return;
    }
    call->id = command->id = ++worker->last_call_id;
    call->done = done;
    list_append(&worker->calls, &call->link);
    if (worker->channel)
        channel_send(worker->channel, &command->base, fds, fd_count);
}

void worker_call_or_post(struct worker *worker, struct call *call, Xpud__Command *command,
                         call_done_fn *done)
{
    if (worker->channel && channel_is_flushed(worker->channel) && list_is_empty(&worker->calls)) {
        worker_post(worker, command);
        done(call, &(struct answer){0});
    } else {
        worker_call(worker, call, command, -1, done);
    }
}

void worker_call_on_resource(struct worker *worker, struct call *call, Xpud__Command__BodyCase verb,
                             uint64_t resource, call_done_fn *done)
{
    Xpud__ResourceHandle handle = XPUD__RESOURCE_HANDLE__INIT;
    Xpud__Command command = XPUD__COMMAND__INIT;
    handle.resource = resource;
    command.body_case = verb;
    command.destroy = &handle; /* the members of a oneof share their place */
    worker_call(worker, call, &command, -1, done);
}

void worker_ping(struct worker *worker, struct call *call, call_done_fn *done)
{
    Xpud__Ping ping = XPUD__PING__INIT;
    Xpud__Command command = XPUD__COMMAND__INIT;
    ping.driver_timeout_ns = worker->services->config->driver_timeout_ns;
    command.body_case = XPUD__COMMAND__BODY_PING;
    command.ping = &ping;
    worker_call(worker, call, &command, -1, done);
}

void worker_pause(struct worker *worker, bool only_if_idle, call_done_fn *done)
{
    Xpud__Pause pause = XPUD__PAUSE__INIT;
    Xpud__Command command = XPUD__COMMAND__INIT;
    pause.only_if_idle = only_if_idle;
    command.body_case = XPUD__COMMAND__BODY_PAUSE;
    command.pause = &pause;
    worker->paused = true;
    if (done)
        worker_call(worker, &worker->pause_call, &command, -1, done);
    else
        worker_post(worker, &command);
}

void worker_unpause(struct worker *worker)
{
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Command command = XPUD__COMMAND__INIT;
    command.body_case = XPUD__COMMAND__BODY_UNPAUSE;
    command.unpause = &empty;
    if (worker->paused)
        worker_post(worker, &command);
    worker->paused = false;
}

void worker_post(struct worker *worker, const Xpud__Command *command)
{
    if (worker->channel)
        channel_send(worker->channel, &command->base, NULL, 0);
}

bool worker_restore_has_failed(const struct worker *worker, const struct answer *answer,
                               unsigned *deaths)
{
    if (!answer->failure) {
        *deaths = 0;
        return false;
    }
    return worker->child || (answer->fatal && ++*deaths >= FATAL_ATTEMPTS);
}

struct call *worker_take_call(struct worker *worker, uint64_t id)
{
    list_for_each (call, &worker->calls, struct call, link) {
        if (call->id == id) {
            list_remove(&call->link);
            return call;
        }
    }
    return NULL;
}

/* ---- The end of a process ---- */

void worker_kill(struct worker *worker, const struct failure *why)
{
    if (!worker->child)
        return;
    if (why && worker->exit_reason.code == XPUD__CODE__OK)
        worker->exit_reason = *why;
    channel_free(worker->channel);
    worker->channel = NULL;
    child_kill(worker->child);
}

void worker_drain(struct worker *worker)
{
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Command command = XPUD__COMMAND__INIT;
    command.body_case = XPUD__COMMAND__BODY_DRAIN;
    command.drain = &empty;
    worker->exit_expected = true;
    worker_post(worker, &command);
}
