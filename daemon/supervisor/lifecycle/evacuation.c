#include "daemon/supervisor/lifecycle/evacuation.h"

#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/lifecycle/placement.h"
#include "daemon/supervisor/lifecycle/worker_process.h"
#include "daemon/supervisor/recovery/context_move.h"
#include "daemon/supervisor/recovery/loss.h"
#include "daemon/supervisor/recovery/restore.h"
#include "daemon/supervisor/workers/context.h"

/* `*successor` is made for the first context. If the move fails, the context goes back. */
static void move_out(struct context *context, struct worker **successor, enum worker_role role)
{
    struct worker *worker = context->worker;
    struct failure failure;
    loss_detach_queues(context);
    if (!*successor)
        *successor = worker_new(worker->table, worker->device, worker->tenant, role, &failure);
    if (*successor && context_move(context, *successor, &failure))
        return;
    log_about(LOG_LEVEL_WARNING, client_subject(context->client, &failure),
              "a context of %s cannot leave its worker: %s", worker->tenant->name, failure.message);
    restore_context(context);
}

static void finish_round(struct worker *worker)
{
    struct worker *successor = NULL;
    const enum worker_role role = worker->role;
    for (size_t i = worker->contexts.count; i-- > 0;) {
        struct context *context = worker->contexts.entries[i].value;
        if (context->moving && !context->closed && worker->child)
            move_out(context, &successor, role);
        context->moving = false;
    }
    if (worker->child && role == WORKER_OPEN)
        worker->role = WORKER_CLOSED;
    if (successor) {
        log_about(LOG_LEVEL_INFO, worker_subject(worker, NULL),
                  "tenant %s: %zu contexts move away from a runaway job", worker->tenant->name,
                  successor->contexts.count);
        worker_start_if_needed(successor);
    }
}

static void on_released(struct call *call, const struct answer *answer)
{
    struct context *context = CONTAINER_OF(call, struct context, release_call);
    struct worker *worker = context->worker;
    context->moving = !answer->failure;
    if (--worker->pending_releases == 0)
        finish_round(worker);
    context_unref(context);
}

void evacuation_continue(struct worker *worker)
{
    if (!worker->retiring || !worker->channel || worker->pending_releases > 0 ||
        worker->services->stopping || !placement_has_room_for_successor(worker))
        return;
    for (size_t i = 0; i < worker->contexts.count; i++) {
        struct context *context = worker->contexts.entries[i].value;
        if (!context_can_move(context))
            continue;
        context->moving = true;
        worker->pending_releases++;
        context_send_release(context_ref(context), on_released);
    }
    if (worker->pending_releases == 0)
        finish_round(worker);
}
