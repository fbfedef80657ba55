#include "daemon/supervisor/slab.h"

#include <stdlib.h>

#include "daemon/common/log.h"
#include "daemon/supervisor/ledger.h"

/* Of one worker. Larger slabs are made afresh: programs that churn them keep them in libxpud. */
#define POOL_LIMIT_BYTES (512ULL << 20)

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

bool slab_any_needs_process(const struct worker *worker)
{
    list_for_each (slab, &worker->slabs, struct slab, link) {
        if (is_held(slab) && slab->fd < 0 && !slab->lost)
            return true;
    }
    return false;
}

struct slab *slab_origin(struct slab *slab)
{
    return slab->origin ? slab->origin : slab;
}

static void slab_free(struct slab *slab)
{
    list_remove(&slab->link);
    if (slab->origin)
        slab_drop(slab->origin);
    else
        ledger_refund(slab);
    free(slab);
}

/* ---- Giving back ---- */

static void on_fd_closed(uv_fs_t *closing)
{
    uv_fs_req_cleanup(closing);
    slab_free(CONTAINER_OF(closing, struct slab, closing));
}

/* The last close frees the pages, which takes long enough to belong on the thread pool. */
static void discard(struct slab *slab)
{
    slab->state = SLAB_DESTROYING;
    if (slab->fd >= 0 && !slab->origin)
        uv_fs_close(&slab->worker->server->loop, &slab->closing, slab->fd, on_fd_closed);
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
        slab->pooled_at_ms = uv_now(&slab->worker->server->loop);
    }
}

void slab_drop(struct slab *slab)
{
    if (--slab->holders > 0)
        return;
    if (slab->origin || slab->single_use || slab->lost ||
        slab->worker->pool_bytes + slab->spec.size > POOL_LIMIT_BYTES) {
        destroy(slab);
    } else {
        slab->state = SLAB_SCRUBBING;
        slab->worker->pool_bytes += slab->spec.size;
        worker_call_on_resource(slab->worker, &slab->call, XPUD__COMMAND__BODY_SCRUB, slab->id,
                                on_scrubbed);
    }
}

void slab_trim_pool(struct worker *worker, uint64_t age_ms)
{
    uint64_t now_ms = uv_now(&worker->server->loop);
    list_for_each (slab, &worker->slabs, struct slab, link) {
        if (slab->state == SLAB_POOLED && now_ms - slab->pooled_at_ms >= age_ms)
            destroy(slab);
    }
}

bool slab_reclaim(struct server *server, const struct share *share)
{
    bool coming = false;
    list_for_each (worker, &server->workers, struct worker, link) {
        if (share && worker->share != share)
            continue;
        list_for_each (slab, &worker->slabs, struct slab, link)
            coming |= !is_held(slab);
        slab_trim_pool(worker, 0);
    }
    return coming;
}

/* ---- Making ---- */

static void send_map(struct slab *slab, struct call *call, call_done_fn *done)
{
    Xpud__MapSlab map = XPUD__MAP_SLAB__INIT;
    map.resource = slab->id;
    map.address = slab->address;
    map.size = slab->spec.size;
    map.import = slab->in_host_memory;
    map.device_read_only = slab->spec.device_read_only;
    Xpud__Command command = XPUD__COMMAND__INIT;
    command.restoring = call == &slab->restore_call;
    command.body_case = XPUD__COMMAND__BODY_MAP_SLAB;
    command.map_slab = &map;
    worker_call(slab->worker, call, &command, slab->fd, done);
}

static void on_mapped(struct call *call, const struct answer *answer)
{
    struct slab *slab = CONTAINER_OF(call, struct slab, call);
    slab_ready_fn *ready = slab->ready;
    void *data = slab->ready_data;
    if (answer->failure) {
        /* At once, so that it does not look like memory that a retry could wait for. */
        if (!slab->origin)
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
        .id = tenant_new_handle(worker->tenant),
        .spec = *spec,
        .holders = 1,
        .fd = -1,
        .in_host_memory = spec->kind != XPUD__MEMORY_KIND__MEMORY_DEVICE ||
                          worker->device->description.uses_host_memory,
    };
    if (!ledger_charge(slab, failure)) {
        free(slab);
        return NULL;
    }
    slab->address = slab->reserved_address;
    list_append(&worker->slabs, &slab->link);
    if (slab->in_host_memory &&
        (slab->fd = memfd_new_sized("xpud-slab", spec->size, failure)) < 0) {
        slab_free(slab);
        return NULL;
    }
    return slab;
}

static struct slab *find_pooled(struct worker *worker, const struct slab_spec *spec)
{
    /* After a reload has lowered the limit, a pool in steady use would keep the old one alive. */
    if (worker->share->slab_bytes > worker->tenant->limits->memory_bytes)
        return NULL;
    list_for_each (slab, &worker->slabs, struct slab, link) {
        if (slab->state == SLAB_POOLED && slab->spec.kind == spec->kind &&
            slab->spec.size == spec->size &&
            slab->spec.device_read_only == spec->device_read_only && spec->lowest_address == 0)
            return slab;
    }
    return NULL;
}

void slab_acquire(struct worker *worker, const struct slab_spec *spec, slab_ready_fn *ready,
                  void *data)
{
    struct failure failure;
    struct slab *slab = find_pooled(worker, spec);
    if (slab) {
        worker->share->meter->values[METER_POOL_HITS]++;
        worker->pool_bytes -= slab->spec.size;
        slab->state = SLAB_HELD;
        slab->holders = 1;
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

/* ---- Twins ---- */

static struct slab *find_in_worker(const struct worker *worker, const struct slab *origin)
{
    list_for_each (slab, &worker->slabs, struct slab, link) {
        if (slab == origin || slab->origin == origin)
            return slab;
    }
    return NULL;
}

static struct slab *twin_new(struct slab *origin, struct worker *worker, struct failure *failure)
{
    struct slab *twin = malloc(sizeof *twin);
    if (!twin) {
        fail_no_memory(failure);
        return NULL;
    }
    *twin = (struct slab){
        .worker = worker,
        .id = tenant_new_handle(worker->tenant),
        .origin = origin,
        .spec = origin->spec,
        .holders = 1,
        .address = origin->address,
        .fd = origin->fd,
        .in_host_memory = origin->in_host_memory,
    };
    origin->holders++;
    list_append(&worker->slabs, &twin->link);
    return twin;
}

struct slab *slab_twin(struct slab *slab, struct worker *worker, struct failure *failure)
{
    struct slab *twin = find_in_worker(worker, slab_origin(slab));
    if (twin)
        twin->holders++;
    else if ((twin = twin_new(slab_origin(slab), worker, failure)))
        twin->state = SLAB_HELD;
    return twin;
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
    } else if (origin->fd < 0) {
        fail(&failure, UNSUPPORTED, "this driver cannot share device memory between two workers");
    } else if ((slab = twin_new(origin, worker, &failure))) {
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
        slab->lost |= slab->fd < 0;
        if (slab->state == SLAB_HELD && !slab->lost)
            send_map(slab, &slab->restore_call, on_restored);
    }
}
