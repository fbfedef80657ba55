#include "daemon/supervisor/memory/slab.h"

#include <stdlib.h>

#include "daemon/log/log.h"
#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/memory/host_store.h"
#include "daemon/supervisor/memory/ledger.h"
#include "daemon/supervisor/tenants/share.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/supervisor/workers/context.h"

/* The size of one worker's pool. Larger slabs are not pooled, since libxpud caches them itself. */
#define POOL_LIMIT_BYTES (512ULL << 20)

/* A value of `exposed_to` that is no context's id. */
#define SEVERAL_CONTEXTS UINT64_MAX

static bool is_held(const struct slab *slab)
{
    return slab->state == SLAB_MAPPING || slab->state == SLAB_HELD;
}

uint64_t slab_total(const struct worker *worker, Xpud__MemoryKind kind, bool held)
{
    uint64_t total = 0;
    list_for_each (slab, &worker->slabs, struct slab, link) {
        if (!slab->origin && is_held(slab) == held && (!kind || kind == slab->spec.kind))
            total += slab->spec.size;
    }
    return total;
}

bool slab_outlives_process(const struct slab *slab)
{
    const struct slab *origin = slab->origin ? slab->origin : slab;
    return origin->fd >= 0 || origin->move.away;
}

bool slab_can_leave(const struct slab *slab)
{
    return slab->state == SLAB_HELD && slab->fd >= 0 && !slab->in_host_memory && !slab->lost &&
           !slab->move.away;
}

bool slab_any_needs_process(const struct worker *worker)
{
    list_for_each (slab, &worker->slabs, struct slab, link) {
        if (is_held(slab) && !slab_outlives_process(slab) && !slab->lost)
            return true;
    }
    return false;
}

struct slab *slab_origin(struct slab *slab)
{
    return slab->origin ? slab->origin : slab;
}

static void charge_budget(struct slab *slab)
{
    slab->charged_budget = budget_charge(slab->spec.budget, slab->worker->device, slab->spec.size);
}

static void refund_budget(struct slab *slab)
{
    budget_refund(slab->charged_budget, slab->worker->device, slab->spec.size);
    slab->charged_budget = NULL;
}

/* ---- Zones ---- */

static void destroy(struct slab *slab);
static void scrub(struct slab *slab);

static struct address_request address_request_of(const struct worker *worker,
                                                 const struct slab_spec *spec)
{
    bool in_host_memory = device_keeps_in_host_memory(worker->device, spec->kind);
    return (struct address_request){
        .owner = {spec->context, spec->publishable},
        .kind = in_host_memory ? ADDRESSES_HOST : ADDRESSES_DEVICE,
        .size = spec->size,
        .lowest = spec->lowest_address,
    };
}

/* Whose jobs can have pointers into the zone of such a slab. */
static uint64_t users_of(const struct slab_spec *spec)
{
    return spec->publishable ? SEVERAL_CONTEXTS : spec->context;
}

/* Marks a slab as in use, just after its zone has been claimed for it. */
static void begin_use(struct slab *slab)
{
    uint64_t users = users_of(&slab->spec);
    slab->in_use = true;
    list_for_each (worker, &slab->worker->table->all, struct worker, link) {
        if (worker->tenant != slab->worker->tenant)
            continue;
        list_for_each (other, &worker->slabs, struct slab, link) {
            if (other->zone == slab->zone && other->exposed_to != users)
                other->exposed_to = other->exposed_to ? SEVERAL_CONTEXTS : users;
        }
    }
}

/* Makes a vacant zone's slabs fit for its next owner, or gives them up to thin out a crowd. */
static void prepare_vacant_zone(struct worker *worker, const struct zone *zone)
{
    bool crowded = address_space_is_crowded(&worker->tenant->addresses, zone);
    list_for_each (slab, &worker->slabs, struct slab, link) {
        if (slab->zone != zone || slab->state != SLAB_POOLED)
            continue;
        if (crowded) {
            destroy(slab);
        } else if (slab->exposed_to) {
            slab->exposed_to = 0;
            scrub(slab);
        }
    }
}

/* The worker has zeroed or unmapped the slab, which it does once the jobs that had it have ended.
 */
static void end_use(struct slab *slab)
{
    slab->zone->slabs_in_use -= slab->in_use;
    slab->in_use = false;
    /* A worker with no process gives up its whole pool. */
    if (slab->zone->slabs_in_use == 0 && slab->worker->child)
        prepare_vacant_zone(slab->worker, slab->zone);
}

/* Whether a job that starts after the slab was dropped may still have a pointer into its zone. */
static bool zone_stays_in_use(const struct slab *slab)
{
    const struct context *owner = map_find(&slab->worker->contexts, slab->spec.context);
    bool owner_has_gone = owner && owner->closed && !slab->spec.publishable;
    return slab->zone->slabs_in_use > 1 && !owner_has_gone;
}

static void warn_if_closer(const struct slab *slab)
{
    struct tenant *tenant = slab->worker->tenant;
    struct share *share = slab->worker->share;
    uint64_t distance = address_space_distance(&tenant->addresses, slab->zone);
    if (distance >= ADDRESS_FULL_DISTANCE_BYTES ||
        (share->closest_zones && distance >= share->closest_zones))
        return;
    share->closest_zones = distance;
    log_about(LOG_LEVEL_WARNING, worker_subject(slab->worker, NULL),
              "tenant %s: some contexts' memory is now only %s apart, because it has many "
              "contexts or one that runs under a sanitizer; an index that strays further may not "
              "fault",
              tenant->name, text_bytes(distance).text);
}

static bool take_addresses(struct slab *slab, struct failure *failure)
{
    const struct address_request request = address_request_of(slab->worker, &slab->spec);
    slab->zone = address_space_reserve(&slab->worker->tenant->addresses, &request,
                                       &slab->reserved_address, failure);
    if (!slab->zone)
        return false;
    slab->address = slab->reserved_address;
    begin_use(slab);
    warn_if_closer(slab);
    return true;
}

/* ---- Giving back ---- */

static void slab_free(struct slab *slab)
{
    refund_budget(slab);
    struct residence *residence = slab->worker->share->residence;
    if (slab->move.has_room)
        host_store_release(residence->store, slab->address, slab->spec.size);
    if (residence->state != RESIDENCE_ON_DEVICE)
        worker_table_move_within(residence->table, 0);
    list_remove(&slab->link);
    if (slab->in_use)
        end_use(slab);
    if (slab->zone)
        address_space_release(&slab->worker->tenant->addresses, slab->zone, slab->reserved_address);
    if (slab->origin)
        slab_drop(slab->origin);
    else if (slab->move.off_device)
        ledger_refund_moved(slab->worker, slab->spec.size);
    else
        ledger_refund(slab->worker, slab->spec.kind, slab->spec.size);
    free(slab);
}

static void on_fd_closed(uv_fs_t *closing)
{
    uv_fs_req_cleanup(closing);
    slab_free(CONTAINER_OF(closing, struct slab, closing));
}

/* The last close frees the pages, which takes long enough to belong on the thread pool. */
static void discard(struct slab *slab)
{
    if (slab->in_use)
        end_use(slab);
    if (slab->fd >= 0)
        uv_fs_close(&slab->worker->services->loop, &slab->closing, slab->fd, on_fd_closed);
    else
        slab_free(slab);
}

static void on_destroyed(struct call *call, UNUSED const struct answer *answer)
{
    discard(CONTAINER_OF(call, struct slab, call));
}

static void destroy(struct slab *slab)
{
    if (!is_held(slab))
        slab->worker->pool_bytes -= slab->spec.size;
    slab->state = SLAB_DESTROYING;
    worker_call_on_resource(slab->worker, &slab->call, XPUD__COMMAND__BODY_DESTROY, slab->id,
                            on_destroyed);
}

static void on_scrubbed(struct call *call, const struct answer *answer)
{
    struct slab *slab = CONTAINER_OF(call, struct slab, call);
    if (answer->failure) {
        destroy(slab);
    } else {
        slab->state = SLAB_POOLED;
        if (slab->in_use)
            slab->pooled_at_ms = uv_now(&slab->worker->services->loop);
        end_use(slab);
    }
}

static void scrub(struct slab *slab)
{
    slab->state = SLAB_SCRUBBING;
    worker_call_on_resource(slab->worker, &slab->call, XPUD__COMMAND__BODY_SCRUB, slab->id,
                            on_scrubbed);
}

/* Whether device memory is asked for or given back while its tenant's is not all there. */
static bool is_paused(const struct worker *worker, Xpud__MemoryKind kind)
{
    return kind == XPUD__MEMORY_KIND__MEMORY_DEVICE &&
           worker->share->residence->state != RESIDENCE_ON_DEVICE;
}

void slab_drop(struct slab *slab)
{
    if (--slab->holders > 0)
        return;
    refund_budget(slab);
    if (slab->origin || slab->single_use || slab->lost ||
        is_paused(slab->worker, slab->spec.kind) ||
        slab->worker->pool_bytes + slab->spec.size > POOL_LIMIT_BYTES) {
        destroy(slab);
    } else {
        slab->worker->pool_bytes += slab->spec.size;
        slab->exposed_to = zone_stays_in_use(slab) ? users_of(&slab->spec) : 0;
        scrub(slab);
    }
}

void slab_trim_pool(struct worker *worker, uint64_t age_ms)
{
    uint64_t now_ms = uv_now(&worker->services->loop);
    list_for_each (slab, &worker->slabs, struct slab, link) {
        if (slab->state == SLAB_POOLED && now_ms - slab->pooled_at_ms >= age_ms)
            destroy(slab);
    }
}

/* ---- Making ---- */

static void send_map(struct slab *slab, struct call *call, call_done_fn *done)
{
    const struct slab *origin = slab_origin(slab);
    Xpud__MapSlab map = XPUD__MAP_SLAB__INIT;
    map.detached = slab->move.detached = origin->move.away;
    map.resource = slab->id;
    map.address = slab->address;
    map.size = slab->spec.size;
    map.import = slab->in_host_memory;
    map.device_read_only = slab->spec.device_read_only;
    Xpud__Command command = XPUD__COMMAND__INIT;
    command.restoring = call == &slab->restore_call;
    command.body_case = XPUD__COMMAND__BODY_MAP_SLAB;
    command.map_slab = &map;
    worker_call(slab->worker, call, &command, map.detached ? -1 : origin->fd, done);
}

static void on_mapped(struct call *call, const struct answer *answer)
{
    struct slab *slab = CONTAINER_OF(call, struct slab, call);
    slab_ready_fn *ready = slab->ready;
    void *data = slab->ready_data;
    if (answer->failure) {
        /* The slab goes at once, or it would look like memory that a retry could wait for. */
        close_fd(&slab->fd);
        slab_free(slab);
        ready(data, NULL, answer->failure);
        return;
    }
    const Xpud__Report *report = *answer->report;
    if (!slab->origin && !slab->in_host_memory && report->body_case == XPUD__REPORT__BODY_SLAB) {
        slab->address = report->slab->address;
        slab->fd = fd_list_take(answer->fds, 0);
    }
    slab->state = SLAB_HELD;
    ready(data, slab, NULL);
}

static struct slab *slab_new(struct worker *worker, const struct slab_spec *spec,
                             struct failure *failure)
{
    struct slab *slab = malloc(sizeof *slab);
    if (!slab) {
        fail_no_memory(failure);
        return NULL;
    }
    *slab = (struct slab){
        .worker = worker,
        .id = tenant_new_slab_id(worker->tenant),
        .spec = *spec,
        .holders = 1,
        .fd = -1,
        .in_host_memory = device_keeps_in_host_memory(worker->device, spec->kind),
    };
    if (!budget_check(spec->budget, worker->device, spec->size, failure) ||
        !ledger_charge(worker, spec->kind, spec->size, failure)) {
        free(slab);
        return NULL;
    }
    charge_budget(slab);
    list_append(&worker->slabs, &slab->link);
    if (!take_addresses(slab, failure) ||
        (slab->in_host_memory &&
         (slab->fd = memfd_new_sized("xpud-slab", spec->size, failure)) < 0)) {
        slab_free(slab);
        return NULL;
    }
    return slab;
}

static bool can_serve(const struct slab *slab, const struct slab_spec *spec)
{
    return slab->state == SLAB_POOLED && slab->spec.kind == spec->kind &&
           slab->spec.size == spec->size && slab->spec.device_read_only == spec->device_read_only &&
           (slab->exposed_to == 0 || slab->exposed_to == spec->context);
}

static struct slab *find_pooled(struct worker *worker, const struct slab_spec *spec)
{
    /* After a reload has lowered a limit, a pool in steady use would keep the old one alive. */
    if (ledger_shortfall(worker->share->residence, spec->kind, 0) > 0)
        return NULL;
    if (spec->size > budget_free_bytes(spec->budget, worker->device))
        return NULL;
    const struct address_request request = address_request_of(worker, spec);
    list_for_each (slab, &worker->slabs, struct slab, link) {
        if (can_serve(slab, spec) && address_space_may_reuse(&worker->tenant->addresses, slab->zone,
                                                             slab->reserved_address, &request))
            return slab;
    }
    return NULL;
}

void slab_acquire(struct worker *worker, const struct slab_spec *spec, slab_ready_fn *ready,
                  void *data)
{
    struct failure failure;
    struct residence *residence = worker->share->residence;
    if (is_paused(worker, spec->kind)) {
        residence_note_wanted(residence);
        fail(&failure, NOT_READY, "the tenant's device memory is on the host");
        ready(data, NULL, &failure);
        return;
    }
    if (spec->kind == XPUD__MEMORY_KIND__MEMORY_DEVICE)
        residence->active_ms = uv_now(&worker->services->loop);
    struct slab *slab = find_pooled(worker, spec);
    if (slab) {
        worker->share->meter->values[METER_POOL_HITS]++;
        worker->pool_bytes -= slab->spec.size;
        slab->state = SLAB_HELD;
        slab->holders = 1;
        slab->spec = *spec;
        charge_budget(slab);
        zone_claim(slab->zone, address_request_of(worker, spec).owner);
        begin_use(slab);
        ready(data, slab, NULL);
    } else if ((slab = slab_new(worker, spec, &failure))) {
        worker->share->meter->values[METER_POOL_MISSES]++;
        slab->ready = ready;
        slab->ready_data = data;
        send_map(slab, &slab->call, on_mapped);
    } else {
        ready(data, NULL, &failure);
    }
}

struct slab *slab_charge_only(struct worker *worker, const struct slab_spec *spec,
                              struct failure *failure)
{
    struct slab *slab = slab_new(worker, spec, failure);
    if (slab) {
        slab->state = SLAB_HELD;
        slab->lost = true;
    }
    return slab;
}

/* ---- Replicas ---- */

static struct slab *find_in_worker(const struct worker *worker, const struct slab *origin)
{
    list_for_each (slab, &worker->slabs, struct slab, link) {
        if (slab == origin || slab->origin == origin)
            return slab;
    }
    return NULL;
}

static struct slab *replica_new(struct slab *origin, struct worker *worker, struct failure *failure)
{
    struct slab *replica = malloc(sizeof *replica);
    if (!replica) {
        fail_no_memory(failure);
        return NULL;
    }
    *replica = (struct slab){
        .worker = worker,
        .id = tenant_new_slab_id(worker->tenant),
        .origin = origin,
        .spec = origin->spec,
        .holders = 1,
        .address = origin->address,
        .fd = -1,
        .in_host_memory = origin->in_host_memory,
    };
    origin->holders++;
    list_append(&worker->slabs, &replica->link);
    return replica;
}

struct slab *slab_replicate(struct slab *slab, struct worker *worker, struct failure *failure)
{
    struct slab *replica = find_in_worker(worker, slab_origin(slab));
    if (replica)
        replica->holders++;
    else if ((replica = replica_new(slab_origin(slab), worker, failure)))
        replica->state = SLAB_HELD;
    return replica;
}

void slab_acquire_existing(struct worker *worker, struct slab *origin, slab_ready_fn *ready,
                           void *data)
{
    struct failure failure;
    struct slab *slab = origin->worker == worker ? origin : find_in_worker(worker, origin);
    if (slab && slab->state == SLAB_HELD) {
        slab->holders++;
        ready(data, slab, NULL);
        return;
    }
    if (slab) {
        fail(&failure, NOT_READY, "the worker is busy with that memory");
    } else if (!slab_outlives_process(origin)) {
        fail(&failure, UNSUPPORTED, "this driver cannot share device memory between two workers");
    } else if ((slab = replica_new(origin, worker, &failure))) {
        slab->ready = ready;
        slab->ready_data = data;
        send_map(slab, &slab->call, on_mapped);
        return;
    }
    ready(data, NULL, &failure);
}

/* ---- After a worker's death ---- */

static void on_restored(struct call *call, const struct answer *answer)
{
    struct slab *slab = CONTAINER_OF(call, struct slab, restore_call);
    if (worker_restore_has_failed(slab->worker, answer, &slab->restore_deaths)) {
        log_about(LOG_LEVEL_WARNING, worker_subject(slab->worker, answer->failure),
                  "%s of %s's memory is lost: %s", text_bytes(slab->spec.size).text,
                  slab->worker->tenant->name, answer->failure->message);
        slab->lost = true;
    }
}

void slab_restore_all(struct worker *worker)
{
    list_for_each (slab, &worker->slabs, struct slab, link) {
        slab->lost |= !slab_outlives_process(slab);
        if (slab->state == SLAB_HELD && !slab->lost)
            send_map(slab, &slab->restore_call, on_restored);
    }
}
