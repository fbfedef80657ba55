#include "daemon/supervisor/requests/reclaim.h"

#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/lifecycle/idle_worker.h"
#include "daemon/supervisor/memory/ledger.h"
#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/model/model.h"
#include "daemon/supervisor/modules/stacks.h"
#include "daemon/supervisor/room/room.h"
#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker.h"

/* How long a lease waits for memory that others have given up but jobs may still be using. */
#define RECLAIM_PATIENCE_MS 2000

struct need {
    const struct residence *own;
    const struct context *asker; /* NULL for a CUDA program */
    Xpud__MemoryKind kind;
    bool over_quota;
};

static bool can_help(const struct worker *worker, const struct need *need)
{
    const struct residence *own = need->own;
    if (need->over_quota)
        return worker->device == own->device &&
               (worker->tenant == own->tenant || worker->tenant == own->tenant->counterpart);
    return worker->device == own->device || device_keeps_in_host_memory(own->device, need->kind);
}

/* The asker returns its own spare slabs when it is refused. A client's figure is only a claim. */
static uint64_t spare_bytes(const struct context *context, const struct need *need)
{
    if (context == need->asker || context->closed || !context->spare_page)
        return 0;
    uint64_t claimed = atomic_load(&context->spare_page->spare_bytes);
    return MIN(claimed, context->worker->share->slab_bytes);
}

/* The GPU context of a worker that is only kept warm. */
static uint64_t idle_context_bytes(const struct worker *worker, const struct need *need)
{
    bool idle = worker->child && worker->contexts.count == 0 && !worker->checks_device &&
                !slab_any_needs_process(worker);
    bool helps = !need->over_quota && need->kind == XPUD__MEMORY_KIND__MEMORY_DEVICE;
    return idle && helps ? ledger_gpu_context_bytes(worker->device) : 0;
}

static uint64_t bytes_on_request(const struct worker *worker, const struct need *need)
{
    uint64_t bytes = idle_context_bytes(worker, need);
    for (size_t i = 0; i < worker->contexts.count; i++)
        bytes += spare_bytes(worker->contexts.entries[i].value, need);
    return bytes;
}

static void request_bytes(struct worker *worker, const struct need *need)
{
    if (idle_context_bytes(worker, need) > 0)
        worker_stop_if_idle(worker);
    for (size_t i = 0; i < worker->contexts.count; i++) {
        const struct context *context = worker->contexts.entries[i].value;
        if (spare_bytes(context, need) > 0)
            spare_page_ask(context->spare_page);
    }
}

/* Returns whether memory is on its way back. With `over_quota`, only the tenant's own helps. */
static bool reclaim_memory(const struct residence *own, const struct context *asker,
                           Xpud__MemoryKind kind, uint64_t size, bool over_quota)
{
    if (size >
        ledger_limit_of_kind(own->table->services->config, own->device, own->tenant->limits, kind))
        return false;

    const struct need need = {own, asker, kind, over_quota};
    uint64_t shortfall = ledger_shortfall(own, kind, size);
    uint64_t pooled = 0;
    uint64_t on_request = 0;
    list_for_each (worker, &own->table->all, struct worker, link) {
        if (!can_help(worker, &need))
            continue;
        pooled += slab_total(worker, XPUD__MEMORY_KIND__MEMORY_UNKNOWN, false);
        on_request += bytes_on_request(worker, &need);
        slab_trim_pool(worker, 0);
    }
    /* With no shortfall it was the driver that refused, and what is missing is not known. */
    bool pools_suffice = pooled > 0 && pooled >= shortfall;
    if (pools_suffice || on_request == 0 || pooled + on_request < shortfall)
        return pooled > 0;
    list_for_each (worker, &own->table->all, struct worker, link) {
        if (can_help(worker, &need))
            request_bytes(worker, &need);
    }
    return true;
}

static bool is_first_try(const struct request *request)
{
    return request->message->body_case == XPUD__REQUEST__BODY_LEASE_SLAB &&
           request->message->lease_slab->first_try;
}

/* The last resort. A move takes as long as its bytes do, so there is no limit on this wait. */
static bool moves_will_help(const struct request *request, Xpud__MemoryKind kind, uint64_t size,
                            struct failure *refusal)
{
    const struct worker *worker = request->context->worker;
    if (device_keeps_in_host_memory(worker->device, kind))
        return room_host_is_settling(worker->table);
    return !is_first_try(request) && room_make(worker->share->residence, size, refusal);
}

bool memory_is_coming_back(struct request *request, Xpud__MemoryKind kind, uint64_t size,
                           struct failure *refusal)
{
    const struct model *model = request->model;
    const uint64_t now_ms = uv_now(&model->services.loop);
    bool over_quota = refusal->code == XPUD__CODE__LIMIT;
    if (refusal->code == XPUD__CODE__NOT_READY)
        request->arrived_ms = now_ms; /* its patience is for the time after that */
    if (!over_quota && refusal->code != XPUD__CODE__OUT_OF_MEMORY)
        return false;
    size = round_up(size, SLAB_UNIT_BYTES);
    if ((reclaim_memory(request->context->worker->share->residence, request->context, kind, size,
                        over_quota) ||
         stacks_are_leaving(&model->workers, request->context->worker->device)) &&
        now_ms - request->arrived_ms < RECLAIM_PATIENCE_MS)
        return true;
    return !over_quota && moves_will_help(request, kind, size, refusal);
}

bool reclaim_for_program(const struct request *request, const struct residence *own, uint64_t size,
                         const struct failure *refusal)
{
    const struct model *model = request->model;
    const bool over_quota = refusal->code == XPUD__CODE__LIMIT;
    return (over_quota || refusal->code == XPUD__CODE__OUT_OF_MEMORY) &&
           (reclaim_memory(own, NULL, XPUD__MEMORY_KIND__MEMORY_DEVICE, size, over_quota) ||
            stacks_are_leaving(&model->workers, own->device)) &&
           uv_now(&model->services.loop) - request->arrived_ms < RECLAIM_PATIENCE_MS;
}

uint64_t reclaim_count_unused(const struct worker_table *table, const struct device *device,
                              const struct tenant *tenant)
{
    const struct need need = {.over_quota = true};
    uint64_t bytes = 0;
    list_for_each (worker, &table->all, struct worker, link) {
        if (worker->device == device && worker->tenant == tenant)
            bytes += slab_total(worker, XPUD__MEMORY_KIND__MEMORY_UNKNOWN, false) +
                     bytes_on_request(worker, &need);
    }
    return bytes;
}

uint64_t reclaim_count_budget_room(const struct client *client, const struct worker_table *table,
                                   const struct device *device)
{
    const struct need need = {.over_quota = true};
    const struct budget *budget = client->limits.budget;
    uint64_t room = budget_free_bytes(budget, device);
    list_for_each (worker, &table->all, struct worker, link) {
        for (size_t i = 0; budget && worker->device == device && i < worker->contexts.count; i++) {
            const struct context *context = worker->contexts.entries[i].value;
            if (context->client->limits.budget == budget)
                room += MIN(spare_bytes(context, &need), UINT64_MAX - room);
        }
    }
    return room;
}
