/*
 * A request only records what is wanted, and room/ does the moving. The request is then run again
 * and again until that is done, so a client that leaves meanwhile changes nothing.
 */
#include "daemon/supervisor/requests/handle_suspension.h"

#include "daemon/supervisor/memory/ledger.h"
#include "daemon/supervisor/programs/orders.h"
#include "daemon/supervisor/room/move.h"

static bool is_suspendable(const struct tenant *tenant, const struct device *device,
                           struct failure *failure)
{
    return device_check_movable(device, failure) &&
           (tenant->shares[device->description.index].device_bytes > 0 ||
            tenant_check_device(tenant, &device->description, failure));
}

/* Refuses if no device can do it, or the tenant has memory on a discrete one that cannot. */
static bool check_devices(const struct model *model, const struct tenant *tenant,
                          struct failure *failure)
{
    bool any = false;
    fail(failure, NO_DEVICE, "the daemon has no device");
    for (size_t i = model->devices.count; i-- > 0;) {
        const struct device *device = model->devices.all[i];
        if (is_suspendable(tenant, device, failure))
            any = true;
        else if (!device->description.uses_host_memory && tenant->shares[i].device_bytes > 0)
            return false;
    }
    return any;
}

static bool begin_suspending(struct request *request, struct tenant *tenant,
                             struct failure *failure)
{
    struct model *model = request->model;
    if (!check_devices(model, tenant, failure))
        return false;
    struct residence *residences[MAX_DEVICES];
    size_t count = 0;
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < model->devices.count; i++) {
        struct device *device = model->devices.all[i];
        if (!is_suspendable(tenant, device, failure))
            continue;
        struct share *share = worker_table_open_share(&model->workers, device, tenant, failure);
        if (!share)
            return false;
        residences[count++] = share->residence;
        total_bytes += share->residence->suspended && !share->residence->resuming
                           ? 0
                           : move_movable_bytes(share->residence);
        const struct device_change change = {device, .leaving_bytes = total_bytes};
        if (!ledger_check_move(&model->workers, &change, MOVE_FOR_SUSPENSION, failure))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        struct residence *residence = residences[i];
        residence->suspended_by_other = (residence->suspended && residence->suspended_by_other) ||
                                        tenant != request->client->tenant;
        residence->suspended = true;
        residence->resuming = false;
        residence->problem.code = XPUD__CODE__OK;
    }
    return true;
}

static bool check_may_resume(const struct request *request, const struct tenant *tenant,
                             struct failure *failure)
{
    list_for_each (residence, &request->model->workers.residences, struct residence, link) {
        if (residence->tenant == tenant && residence->suspended && residence->suspended_by_other &&
            !client_is_administrator(request->client))
            return fail(failure, DENIED,
                        "an administrator has suspended tenant %s, and only one may resume it",
                        tenant->name);
    }
    return true;
}

static void begin_resuming(struct request *request, struct tenant *tenant)
{
    list_for_each (residence, &request->model->workers.residences, struct residence, link) {
        if (residence->tenant == tenant) {
            residence->resuming = residence->suspended;
            residence->problem.code = XPUD__CODE__OK;
        }
    }
}

/* For a residence that is no longer on the way that the request sent it. */
static bool explain_stop(const struct residence *residence, const char *opposite,
                         struct failure *failure)
{
    if (residence->problem.code == XPUD__CODE__OK)
        return fail(failure, CANCELLED, "tenant %s was %s meanwhile", residence->tenant->name,
                    opposite);
    *failure = residence->problem;
    return false;
}

/* These two fail with NOT_READY while the memory is on its way. */
static bool check_suspended(struct residence *residence, struct failure *failure)
{
    if (!residence->suspended || residence->resuming)
        return !is_suspendable(residence->tenant, residence->device, failure) ||
               explain_stop(residence, "resumed", failure);
    return (residence->state == RESIDENCE_AWAY && move_movable_bytes(residence) == 0) ||
           fail(failure, NOT_READY, "the memory is leaving");
}

static bool check_resumed(struct residence *residence, struct failure *failure)
{
    if (residence->suspended && !residence->resuming)
        return explain_stop(residence, "suspended", failure);
    if (!residence->suspended && residence->state == RESIDENCE_ON_DEVICE)
        return true;
    if (residence->state == RESIDENCE_AWAY && residence->problem.code != XPUD__CODE__OK)
        return explain_stop(residence, "suspended", failure);
    residence_note_wanted(residence);
    return fail(failure, NOT_READY, "the memory is coming back");
}

/* ---- The tenant's CUDA programs, which move their own memory ---- */

static void order_programs(struct request *request, struct tenant *tenant, bool suspends)
{
    request->suspension.was_suspended = tenant->program_order & PROGRAM_SUSPEND;
    program_order_all(&request->model->programs, tenant, suspends);
    request->suspension.program_order = tenant->program_order;
}

/* After a failure, the programs go back to where they were. So does a suspension's other memory. */
static void undo(struct request *request, struct tenant *tenant, bool suspends)
{
    if (request->suspension.program_order != tenant->program_order ||
        request->suspension.was_suspended == suspends)
        return;
    program_order_all(&request->model->programs, tenant, !suspends);
    if (suspends) {
        begin_resuming(request, tenant);
        worker_table_move_within(&request->model->workers, 0);
    }
}

/* Fails with NOT_READY while a program is still moving its memory. */
static bool check_programs(struct request *request, struct tenant *tenant, bool suspends,
                           struct failure *failure)
{
    if (suspends != (bool)(tenant->program_order & PROGRAM_SUSPEND))
        return fail(failure, CANCELLED, "tenant %s was %s meanwhile", tenant->name,
                    suspends ? "resumed" : "suspended");
    return program_check_orders(&request->model->programs, tenant, failure);
}

/* ---- The requests ---- */

static bool wait_or_undo(struct request *request, struct tenant *tenant, bool suspends,
                         const struct failure *failure)
{
    if (failure->code == XPUD__CODE__NOT_READY) {
        request_retry(request);
        return true;
    }
    undo(request, tenant, suspends);
    return false;
}

static bool run_suspension(struct request *request, struct tenant *tenant, bool suspends,
                           struct failure *failure)
{
    struct worker_table *table = &request->model->workers;
    if (table->services->stopping)
        return fail(failure, SHUTTING_DOWN, "the daemon is shutting down");
    if (!request->suspension.has_begun) {
        if (!suspends) {
            begin_resuming(request, tenant);
        } else if (!begin_suspending(request, tenant, failure)) {
            if (failure->code != XPUD__CODE__OUT_OF_MEMORY || table->host_releases == 0)
                return false;
            request_retry(request);
            return true;
        }
        request->suspension.has_begun = true;
        if (suspends)
            order_programs(request, tenant, true);
        worker_table_move_within(table, 0);
    }
    bool done = true;
    list_for_each (residence, &table->residences, struct residence, link) {
        if (residence->tenant != tenant ||
            (suspends ? check_suspended : check_resumed)(residence, failure))
            continue;
        if (failure->code != XPUD__CODE__NOT_READY)
            return wait_or_undo(request, tenant, suspends, failure);
        done = false;
    }
    if (suspends && !check_programs(request, tenant, true, failure))
        return wait_or_undo(request, tenant, true, failure);
    if (done)
        request_succeed(request);
    else
        request_retry(request);
    return true;
}

bool handle_suspend(struct request *request, struct failure *failure)
{
    struct tenant *tenant = client_find_tenant(request->client, request->message->suspend->tenant,
                                               "suspend another tenant", failure);
    return tenant && run_suspension(request, tenant, true, failure);
}

/* The programs come first, so that the tenant is still suspended if one of them has no room. */
bool handle_resume(struct request *request, struct failure *failure)
{
    struct tenant *tenant = client_find_tenant(request->client, request->message->resume->tenant,
                                               "resume another tenant", failure);
    if (!tenant)
        return false;
    if (!request->suspension.has_begun) {
        if (!check_may_resume(request, tenant, failure))
            return false;
        if (request->suspension.program_order == 0)
            order_programs(request, tenant, false);
        if (!check_programs(request, tenant, false, failure))
            return wait_or_undo(request, tenant, false, failure);
    }
    return run_suspension(request, tenant, false, failure);
}
