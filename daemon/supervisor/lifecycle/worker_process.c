#include "daemon/supervisor/lifecycle/worker_process.h"

#include "daemon/supervisor/base/services.h"
#include "daemon/supervisor/lifecycle/evacuation.h"
#include "daemon/supervisor/lifecycle/idle_worker.h"
#include "daemon/supervisor/lifecycle/next_process.h"
#include "daemon/supervisor/lifecycle/placement.h"
#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/modules/module.h"
#include "daemon/supervisor/process/child.h"
#include "daemon/supervisor/queues/journal_reader.h"
#include "daemon/supervisor/queues/queue.h"
#include "daemon/supervisor/recovery/device_check.h"
#include "daemon/supervisor/recovery/loss.h"
#include "daemon/supervisor/recovery/restore.h"
#include "daemon/supervisor/recovery/worker_exit.h"
#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker_table.h"

/* ---- What a process reports ---- */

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

    /*
     * The journal is read first, since an answer may end a context or module that its entries name.
     */
    journal_reader_read(worker);
    worker->heard_ms = uv_now(&worker->services->loop);
    struct call *call = worker_take_call(worker, report->id);
    if (call) {
        call->done(call, &(struct answer){.failure = report->failure ? &failure : NULL,
                                          .report = &report,
                                          .fds = fds});
    } else if (report->failure && report->driver_hung) {
        worker_kill_hung(worker, &failure);
    } else if (report->failure) {
        worker_kill(worker, &failure);
        next_process_launch_early(worker);
    } else if (report->body_case == XPUD__REPORT__BODY_QUEUE_CLOSED) {
        note_closed_queue(worker, report->queue_closed);
    } else if (report->body_case == XPUD__REPORT__BODY_RETIRING) {
        worker->retiring = report->retiring;
        evacuation_continue(worker);
    } else if (report->body_case == XPUD__REPORT__BODY_JOB_WAITS) {
        residence_note_wanted(worker->share->residence);
    } else if (report->body_case != XPUD__REPORT__BODY_JOURNAL) {
        fail(&failure, PROTOCOL, "it answered a command that was never sent");
        worker_kill(worker, &failure);
    }
    message_free(report);
}

/* ---- The end of a process ---- */

void worker_kill_hung(struct worker *worker, const struct failure *why)
{
    if (worker->child && worker->exit_reason.code == XPUD__CODE__OK) {
        worker->exit_is_hang = true;
        device_check_note_hang(worker);
    }
    worker_kill(worker, why);
}

static void on_channel_closed(void *owner, const struct failure *why)
{
    struct worker *worker = owner;
    if (why || !worker->exit_expected)
        worker_kill(worker, why);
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
    enum loss_cause cause = worker_explain_exit(worker, exit);
    queue_collect_device_stamps(worker);
    journal_reader_close(worker);
    loss_settle_queues(worker, cause);
    /* A process restores one thing at a time, so it died at the first that is unanswered. */
    for (bool first = true; !list_is_empty(&worker->calls); first = false) {
        struct call *call = CONTAINER_OF(list_shift(&worker->calls), struct call, link);
        call->done(call, &(struct answer){.failure = &worker->loss, .fatal = first});
    }
    if (cause == LOSS_FAULT || cause == LOSS_RUNAWAY) {
        struct worker *new_worker = placement_separate_suspects(worker, population);
        if (new_worker)
            worker_start_if_needed(new_worker);
    }
    slab_trim_pool(worker, 0);
    module_trim_cache(worker, 0);

    struct failure failure;
    if (worker->started && worker->contexts.count > 0)
        worker_ensure_running(worker, &failure);
    worker_start_if_needed(worker);
    next_process_discard(worker);
    worker->table->events->process_ended(worker->table->owner);
}

/* ---- The start of a process ---- */

static void on_started(struct call *call, const struct answer *answer)
{
    struct worker *worker = CONTAINER_OF(call, struct worker, start_call);
    if (answer->failure)
        return;
    worker->started = true;
    worker->started_ms = uv_now(&worker->services->loop);
    worker->early_deaths = 0;
    device_check_end(worker->table, worker->device);
}

/* Makes the next process the worker's own. It answers the ping once it has opened the device. */
static void adopt_next_process(struct worker *worker)
{
    static const struct channel_ops ops = {
        .format = REPORT_FORMAT,
        .received = on_report,
        .closed = on_channel_closed,
    };
    worker->child = worker->next.child;
    worker->channel = worker->next.channel;
    worker->journal = worker->next.journal;
    worker->next = (struct next_process){0};
    worker->started = worker->exit_expected = worker->retiring = worker->exit_is_hang = false;
    worker->exit_reason.code = XPUD__CODE__OK;
    child_hand_over(worker->child, &(struct child_spec){.exited = on_exited, .owner = worker});
    channel_set_ops(worker->channel, &ops);
    worker_ping(worker, &worker->start_call, on_started);
}

static bool has_only_closed_contexts(const struct worker *worker)
{
    for (size_t i = 0; i < worker->contexts.count; i++) {
        if (!((const struct context *)worker->contexts.entries[i].value)->closed)
            return false;
    }
    return worker->contexts.count > 0;
}

/* Checks a device that takes one process at a time. NOT_READY means that its last is exiting. */
static bool check_device_free(const struct worker *worker, struct failure *failure)
{
    list_for_each (other, &worker->table->all, struct worker, link) {
        if (other->device != worker->device || !other->child)
            continue;
        bool is_leaving = !other->channel || other->exit_expected || worker_stop_if_idle(other) ||
                          has_only_closed_contexts(other);
        failure_set(failure, is_leaving ? XPUD__CODE__NOT_READY : XPUD__CODE__NO_DEVICE,
                    "device %u is in exclusive-process mode, and another worker is using it",
                    worker->device->description.index);
        return false;
    }
    return true;
}

bool worker_ensure_running(struct worker *worker, struct failure *failure)
{
    struct services *services = worker->services;
    if (services->stopping)
        return fail(failure, SHUTTING_DOWN, "the daemon is shutting down");
    worker->unused_since_ms = uv_now(&services->loop);
    if (worker->child)
        return true;

    if (uv_now(&services->loop) < worker->next_start_ms) {
        *failure = worker->loss;
        if (failure->code == XPUD__CODE__DEVICE_FAULT)
            failure->code = XPUD__CODE__NOT_READY;
        return false;
    }
    if (worker->device->description.exclusive && !check_device_free(worker, failure))
        return false;
    worker->launched_early = worker->next.child != NULL;
    if (!worker->launched_early && !next_process_launch(worker, failure)) {
        worker_note_failed_start(worker, failure->message);
        *failure = worker->loss;
        return false;
    }
    adopt_next_process(worker);
    restore_worker(worker);
    worker_table_start_checks(worker->table);
    return true;
}

void worker_start_if_needed(struct worker *worker)
{
    struct failure failure;
    if (worker->child || !queue_any_needs_worker(worker) || worker_ensure_running(worker, &failure))
        return;
    if (failure.code == XPUD__CODE__NOT_READY) {
        worker_table_check_within(worker->table, FIRST_BACKOFF_MS);
    } else {
        worker->loss = failure;
        loss_settle_queues(worker, LOSS_FINAL);
    }
}
