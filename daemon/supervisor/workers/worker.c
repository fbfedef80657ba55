#include "daemon/supervisor/workers/worker.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/log/log.h"
#include "daemon/supervisor/lifecycle/evacuation.h"
#include "daemon/supervisor/lifecycle/placement.h"
#include "daemon/supervisor/lifecycle/watchdog.h"
#include "daemon/supervisor/queues/queue.h"
#include "daemon/supervisor/recovery/device_check.h"
#include "daemon/supervisor/recovery/loss.h"
#include "daemon/supervisor/workers/context.h"
#include "daemon/telemetry/registry.h"

#define WORKER_PROGRAM "libexec/xpud/xpud-worker"

/* Restarts after the first few wait longer and longer, until a process has lived for a while. */
#define FREE_RESTARTS 3
#define FIRST_BACKOFF_MS 25
#define MAX_RESTART_BACKOFF_MS 200
#define MAX_START_BACKOFF_MS 10000
#define HEALTHY_SPELL_MS 10000

struct worker *worker_new(struct server *server, struct device *device, struct tenant *tenant,
                          enum worker_role role, struct failure *failure)
{
    uint32_t index = device->description.index;
    struct share *share = &tenant->shares[index];
    if (!share->meter)
        share->meter = registry_add_meter(server->registry, index, tenant->name);
    struct worker *worker = share->meter ? calloc(1, sizeof *worker) : NULL;
    if (!worker) {
        fail_no_memory(failure);
        return NULL;
    }
    worker->server = server;
    worker->device = device;
    worker->tenant = tenant;
    worker->share = share;
    worker->role = role;
    watchdog_start(server);
    list_init(&worker->slabs);
    list_init(&worker->calls);
    list_append(&server->workers, &worker->link);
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
    return (struct confinement){worker->server->sandbox, worker->device->driver,
                                worker->tenant->cache_dir, worker->tenant,
                                &worker->device->description.index};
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
    ping.driver_timeout_ns = worker->server->config->driver_timeout_ns;
    command.body_case = XPUD__COMMAND__BODY_PING;
    command.ping = &ping;
    worker_call(worker, call, &command, -1, done);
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

static struct call *take_call(struct worker *worker, uint64_t id)
{
    list_for_each (call, &worker->calls, struct call, link) {
        if (call->id == id) {
            list_remove(&call->link);
            return call;
        }
    }
    return NULL;
}

static void note_closed_queue(struct worker *worker, const Xpud__QueueHandle *handle)
{
    struct context *context = map_find(&worker->contexts, handle->context);
    if (context)
        queue_note_closed(map_find(&context->queues, handle->queue));
}

static void on_report(void *owner, void *message, struct fd_list *fds)
{
    struct worker *worker = owner;
    Xpud__Report *report = message;
    struct failure failure;
    if (report->failure) {
        failure_from_message(&failure, report->failure);
        text_repair_utf8(failure.message);
    }

    /* First, because an answer may end a context or a module that the entries name. */
    journal_reader_read(worker);
    worker->heard_ms = uv_now(&worker->server->loop);
    struct call *call = take_call(worker, report->id);
    if (call) {
        call->done(call, &(struct answer){.failure = report->failure ? &failure : NULL,
                                          .report = &report,
                                          .fds = fds});
    } else if (report->failure && report->driver_hung) {
        worker_kill_hung(worker, &failure);
    } else if (report->failure) {
        worker_kill(worker, &failure);
    } else if (report->body_case == XPUD__REPORT__BODY_QUEUE_CLOSED) {
        note_closed_queue(worker, report->queue_closed);
    } else if (report->body_case == XPUD__REPORT__BODY_RETIRING) {
        worker->retiring = report->retiring;
        evacuation_continue(worker);
    } else if (report->body_case != XPUD__REPORT__BODY_JOURNAL) {
        fail(&failure, PROTOCOL, "it answered a command that was never sent");
        worker_kill(worker, &failure);
    }
    message_free(report);
}

/* ---- The end of a process ---- */

void worker_kill(struct worker *worker, const struct failure *why)
{
    if (!worker->child)
        return;
    if (why && worker->last_word.code == XPUD__CODE__OK)
        worker->last_word = *why;
    channel_free(worker->channel);
    worker->channel = NULL;
    child_kill(worker->child);
}

void worker_kill_hung(struct worker *worker, const struct failure *why)
{
    if (worker->child && worker->last_word.code == XPUD__CODE__OK) {
        worker->hung_at_last = true;
        trial_note_hang(worker);
    }
    worker_kill(worker, why);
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

static void on_channel_closed(void *owner, const struct failure *why)
{
    struct worker *worker = owner;
    if (why || !worker->exit_expected)
        worker_kill(worker, why);
}

static void back_off(struct worker *worker, unsigned free_attempts, uint64_t longest_ms)
{
    uint64_t now_ms = uv_now(&worker->server->loop);
    if (worker->started && now_ms - worker->started_ms > HEALTHY_SPELL_MS)
        worker->setbacks = 0;
    if (worker->setbacks++ < free_attempts)
        return;
    unsigned doublings = MIN(worker->setbacks - 1 - free_attempts, 16);
    uint64_t delay_ms = MIN((uint64_t)FIRST_BACKOFF_MS << doublings, longest_ms);
    worker->next_start_ms = now_ms + delay_ms;
    log_about(LOG_LEVEL_INFO, worker_subject(worker, NULL),
              "tenant %s: the next worker waits %" PRIu64 " ms", worker->tenant->name, delay_ms);
}

static void note_failed_start(struct worker *worker, const char *cause)
{
    fail(&worker->loss, NO_DEVICE, "device %u cannot be started: %s",
         worker->device->description.index, cause);
    log_about(LOG_LEVEL_ERROR, worker_subject(worker, &worker->loss), "%s", worker->loss.message);
    trial_note_failed_start(worker, worker->loss.message);
    trial_begin(worker);
    watchdog_start(worker->server);
    back_off(worker, 0, MAX_START_BACKOFF_MS);
}

/* The device is in good order, and the next attempt may find it free. */
static void note_device_held(struct worker *worker, const char *cause)
{
    worker->device->description.exclusive = true;
    worker->on_trial = false;
    fail(&worker->loss, NO_DEVICE, "device %u cannot be started: %s",
         worker->device->description.index, cause);
    log_about(LOG_LEVEL_WARNING, worker_subject(worker, &worker->loss), "%s", worker->loss.message);
}

static void note_fault(struct worker *worker, const char *cause)
{
    uint32_t device = worker->device->description.index;
    struct share *share = worker->share;
    fail(&worker->loss, DEVICE_FAULT, "the worker on device %u was lost: %s", device, cause);
    log_about(LOG_LEVEL_WARNING, worker_subject(worker, &worker->loss), "tenant %s: %s",
              worker->tenant->name, worker->loss.message);
    free(share->last_fault);
    if (asprintf(&share->last_fault, "tenant %s: %.400s", worker->tenant->name,
                 worker->loss.message) < 0)
        share->last_fault = NULL;
    else
        text_repair_utf8(share->last_fault);
    share->last_fault_ms = uv_now(&worker->server->loop);
    share->meter->values[METER_RESTARTS]++;
    worker->restart_count++;
    back_off(worker, FREE_RESTARTS, MAX_RESTART_BACKOFF_MS);
}

/* Sets worker->loss. */
static enum loss_cause explain_exit(struct worker *worker, const struct child_exit *exit)
{
    uint32_t device = worker->device->description.index;
    bool killed_from_outside = exit->signal == SIGKILL && worker->last_word.code == XPUD__CODE__OK;
    if (worker->last_word.code == XPUD__CODE__OK)
        fail(&worker->last_word, DEVICE_FAULT, "its process %s%s", exit->text,
             exit->signal == SIGSEGV ? ", as when a kernel goes out of bounds" : "");
    const char *cause = worker->last_word.message;

    if (worker->server->stopping) {
        fail(&worker->loss, SHUTTING_DOWN, "the daemon shut down before the job ended");
        if (!exit->success && exit->signal != SIGKILL)
            log_about(LOG_LEVEL_WARNING, worker_subject(worker, &worker->last_word),
                      "the worker of %s on device %u did not finish: %s", worker->tenant->name,
                      device, cause);
    } else if (worker->exit_expected) {
        fail(&worker->loss, DEVICE_FAULT, "the worker on device %u was idle, and stopped", device);
    } else if (!worker->started && worker->last_word.code == XPUD__CODE__NOT_AVAILABLE) {
        note_device_held(worker, cause);
    } else if (!worker->started && !killed_from_outside) {
        note_failed_start(worker, cause);
    } else {
        note_fault(worker, cause);
        if (!worker->started && ++worker->early_deaths >= FATAL_ATTEMPTS)
            trial_note_failed_start(worker, worker->loss.message);
        if (!worker->started || !killed_from_outside)
            trial_begin(worker);
        if (worker->last_word.code == XPUD__CODE__JOB_TIMEOUT)
            return LOSS_RUNAWAY;
        bool is_fault = worker->last_word.code == XPUD__CODE__DEVICE_FAULT &&
                        !killed_from_outside && !worker->hung_at_last;
        return is_fault ? LOSS_FAULT : LOSS_UNKNOWN;
    }
    return LOSS_FINAL;
}

static void on_exited(void *owner, const struct child_exit *exit)
{
    struct worker *worker = owner;
    struct child *child = worker->child;
    if (worker->channel)
        channel_receive_pending(worker->channel);
    child_kill(child); /* whatever else is in its process group */
    channel_free(worker->channel);
    worker->channel = NULL;
    worker->child = NULL;

    size_t population = worker->contexts.count;
    enum loss_cause cause = explain_exit(worker, exit);
    queue_collect_device_stamps(worker);
    journal_reader_close(worker);
    loss_settle_queues(worker, cause);
    /* A process restores one thing at a time, so it died at the first that is unanswered. */
    for (bool first = true; !list_is_empty(&worker->calls); first = false) {
        struct call *call = CONTAINER_OF(list_shift(&worker->calls), struct call, link);
        call->done(call, &(struct answer){.failure = &worker->loss, .fatal = first});
    }
    if (cause == LOSS_FAULT || cause == LOSS_RUNAWAY)
        placement_separate_suspects(worker, population);
    slab_trim_pool(worker, 0);
    module_trim_cache(worker, 0);

    struct failure failure;
    if (worker->started && worker->contexts.count > 0)
        worker_ensure_running(worker, &failure);
    worker_start_if_needed(worker);
    server_worker_exited(worker->server);
}

/* ---- The start of a process ---- */

static void on_started(struct call *call, const struct answer *answer)
{
    struct worker *worker = CONTAINER_OF(call, struct worker, start_call);
    if (answer->failure)
        return;
    worker->started = true;
    worker->started_ms = uv_now(&worker->server->loop);
    worker->early_deaths = 0;
    trial_end(worker->server, worker->device);
}

static bool spawn(struct worker *worker, struct failure *failure)
{
    static const struct channel_ops ops = {
        .format = {.type = &xpud__report__descriptor, .spill_limit = LIMIT_REPLY_BYTES / 4},
        .received = on_report,
        .closed = on_channel_closed,
    };
    const struct child_spec spec = {
        .program = WORKER_PROGRAM,
        .args = (const char *[]){worker->device->driver->name, worker->tenant->cache_dir, NULL},
        .confinement = worker_confinement(worker),
        .exited = on_exited,
        .owner = worker,
    };
    int journal_fd = journal_reader_open(worker, failure);
    if (journal_fd < 0)
        return false;
    worker->child =
        child_spawn_connected(&worker->server->loop, &spec, &ops, &worker->channel, failure);
    if (worker->child) {
        Xpud__Command command = XPUD__COMMAND__INIT;
        command.body_case = XPUD__COMMAND__BODY_START;
        command.start = &worker->device->description;
        worker_call(worker, &worker->start_call, &command, journal_fd, on_started);
    } else {
        journal_reader_close(worker);
    }
    close(journal_fd);
    return worker->child != NULL;
}

static bool has_only_closed_contexts(const struct worker *worker)
{
    for (size_t i = 0; i < worker->contexts.count; i++) {
        if (!((const struct context *)worker->contexts.entries[i].value)->closed)
            return false;
    }
    return worker->contexts.count > 0;
}

/* For a device that takes one process at a time. NOT_READY if its last one is on its way out. */
static bool check_device_free(const struct worker *worker, struct failure *failure)
{
    list_for_each (other, &worker->server->workers, struct worker, link) {
        if (other->device != worker->device || !other->child)
            continue;
        bool is_leaving = !other->channel || other->exit_expected ||
                          watchdog_stop_if_unused_for(other, 0) || has_only_closed_contexts(other);
        failure_set(failure, is_leaving ? XPUD__CODE__NOT_READY : XPUD__CODE__NO_DEVICE,
                    "device %u is in exclusive-process mode, and another worker is using it",
                    worker->device->description.index);
        return false;
    }
    return true;
}

bool worker_ensure_running(struct worker *worker, struct failure *failure)
{
    struct server *server = worker->server;
    if (server->stopping)
        return fail(failure, SHUTTING_DOWN, "the daemon is shutting down");
    worker->unused_since_ms = uv_now(&server->loop);
    if (worker->child)
        return true;

    if (uv_now(&server->loop) < worker->next_start_ms) {
        *failure = worker->loss;
        if (failure->code == XPUD__CODE__DEVICE_FAULT)
            failure->code = XPUD__CODE__NOT_READY;
        return false;
    }
    if (worker->device->description.exclusive && !check_device_free(worker, failure))
        return false;
    if (!spawn(worker, failure)) {
        note_failed_start(worker, failure->message);
        *failure = worker->loss;
        return false;
    }
    worker->started = worker->exit_expected = worker->retiring = worker->hung_at_last = false;
    worker->last_word.code = XPUD__CODE__OK;
    slab_restore_all(worker);
    module_restore_all(worker);
    context_restore_all(worker);
    watchdog_start(server);
    return true;
}

void worker_start_if_needed(struct worker *worker)
{
    struct failure failure;
    if (worker->child || !queue_any_needs_worker(worker) || worker_ensure_running(worker, &failure))
        return;
    if (failure.code == XPUD__CODE__NOT_READY) {
        watchdog_run_within(worker->server, FIRST_BACKOFF_MS);
    } else {
        worker->loss = failure;
        loss_settle_queues(worker, LOSS_FINAL);
    }
}
