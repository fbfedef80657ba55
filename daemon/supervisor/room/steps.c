#include "daemon/supervisor/room/steps.h"

#include "daemon/supervisor/lifecycle/worker_process.h"
#include "daemon/supervisor/memory/host_store.h"
#include "daemon/supervisor/memory/ledger.h"
#include "daemon/supervisor/memory/slab.h"

/* Of one tenant. More would only fill the worker's socket and the thread pool. */
#define STEPS_AT_ONCE 64

static void note_failure(struct residence *residence, const struct failure *failure)
{
    if (!residence->failed)
        residence->problem = *failure;
    residence->failed = true;
}

/* Returns whether the step succeeded. A worker's death fails the move only if it keeps happening.
 */
static bool check_answer(const struct worker *worker, const struct answer *answer)
{
    struct residence *residence = worker->share->residence;
    if (answer->failure &&
        (worker->child || (answer->fatal && ++residence->deaths >= FATAL_ATTEMPTS)))
        note_failure(residence, answer->failure);
    worker_table_move_within(worker->table, 0);
    return !answer->failure;
}

/* A named buffer may belong to a worker that has long been stopped. */
static bool ensure_process(struct worker *worker)
{
    struct failure failure;
    if (worker_ensure_running(worker, &failure))
        return true;
    if (failure.code != XPUD__CODE__NOT_READY)
        note_failure(worker->share->residence, &failure);
    return false;
}

/* Counts a step for the slab, and returns whether it may start now. */
static bool may_start(size_t *steps, const struct slab *slab)
{
    return (*steps)++ < STEPS_AT_ONCE && !slab->move.busy && slab->state == SLAB_HELD;
}

static void begin_step(struct slab *slab)
{
    slab->move.busy = true;
    slab->holders++;
}

static void end_step(struct slab *slab)
{
    slab->move.busy = false;
    slab_drop(slab);
}

static bool any_busy(const struct residence *residence)
{
    residence_for_each_slab (slab, residence) {
        if (slab->move.busy)
            return true;
    }
    return false;
}

/* ---- Copying ---- */

static void on_copied(struct call *call, const struct answer *answer)
{
    struct worker *worker = CONTAINER_OF(call, struct worker, copy_call);
    struct residence *residence = worker->share->residence;
    bool to_host = residence->state == RESIDENCE_LEAVING;
    bool copied = check_answer(worker, answer);
    list_for_each (slab, &worker->slabs, struct slab, link) {
        if (!slab->move.in_copy)
            continue;
        slab->move.in_copy = false;
        if (copied) {
            slab->move.away = to_host;
            residence->copied_bytes += slab->spec.size;
            worker->share->meter->values[to_host ? METER_MOVED_OUT_BYTES : METER_MOVED_IN_BYTES] +=
                slab->spec.size;
        }
        end_step(slab);
    }
}

static void send_host_files(struct worker *worker, const struct host_store *store)
{
    Xpud__HostFile file = XPUD__HOST_FILE__INIT;
    Xpud__Command command = XPUD__COMMAND__INIT;
    command.body_case = XPUD__COMMAND__BODY_HOST_FILE;
    command.host_file = &file;
    for (file.index = 0; worker->channel && file.index < HOST_FILE_COUNT; file.index++)
        channel_send(worker->channel, &command.base, &store->files[file.index], 1);
}

static bool needs_copy(const struct slab *slab, bool to_host)
{
    if (to_host)
        return slab->move.chosen && slab_can_leave(slab);
    return slab->move.away && slab->state == SLAB_HELD && !slab->lost;
}

static void start_copy(struct worker *worker, bool to_host)
{
    uint64_t ids[HOST_COPY_SLABS];
    Xpud__CopySlabs copy = XPUD__COPY_SLABS__INIT;
    copy.resources = ids;
    copy.to_host = to_host;
    list_for_each (slab, &worker->slabs, struct slab, link) {
        if (needs_copy(slab, to_host) && copy.n_resources < LENGTH(ids)) {
            ids[copy.n_resources++] = slab->id;
            slab->move.in_copy = true;
            begin_step(slab);
        }
    }
    Xpud__Command command = XPUD__COMMAND__INIT;
    command.body_case = XPUD__COMMAND__BODY_COPY_SLABS;
    command.copy_slabs = &copy;
    send_host_files(worker, worker->share->residence->store);
    worker_call(worker, &worker->copy_call, &command, -1, on_copied);
}

/* One worker copies at a time, since one is enough to fill the bus. */
static bool copy_all(struct residence *residence, bool to_host)
{
    if (any_busy(residence))
        return false;
    residence_for_each_slab (slab, residence) {
        if (!needs_copy(slab, to_host))
            continue;
        /* A new process gets a slab that is away without memory, which the next pass sees to. */
        if (slab->worker->child)
            start_copy(slab->worker, to_host);
        else
            ensure_process(slab->worker);
        return false;
    }
    return true;
}

/* ---- Giving the device's memory up ---- */

static void on_detached(struct call *call, const struct answer *answer)
{
    struct slab *slab = CONTAINER_OF(call, struct slab, move.call);
    /* The memory is given up in any case, so the process must not keep it. */
    if (answer->failure)
        worker_kill(slab->worker, answer->failure);
    else
        slab->move.detached = true;
    worker_table_move_within(slab->worker->table, 0);
    end_step(slab);
}

static bool detach_all(struct residence *residence)
{
    size_t steps = 0;
    residence_for_each_slab (slab, residence) {
        if (!slab_origin(slab)->move.away || slab->move.detached || slab->lost ||
            !slab->worker->child || !may_start(&steps, slab))
            continue;
        begin_step(slab);
        worker_call_on_resource(slab->worker, &slab->move.call, XPUD__COMMAND__BODY_DETACH_SLAB,
                                slab->id, on_detached);
    }
    return steps == 0;
}

static void note_off_device(struct slab *slab)
{
    slab->move.off_device = true;
    ledger_move_out(slab->worker->share->residence, slab->spec.size);
}

static void on_closed(uv_fs_t *closing)
{
    struct slab *slab = CONTAINER_OF(closing, struct slab, closing);
    uv_fs_req_cleanup(closing);
    note_off_device(slab);
    worker_table_move_within(slab->worker->table, 0);
    end_step(slab);
}

static bool close_all(struct residence *residence)
{
    size_t steps = 0;
    residence_for_each_slab (slab, residence) {
        if (!slab->move.away || slab->move.off_device || !may_start(&steps, slab))
            continue;
        if (slab->fd < 0) {
            note_off_device(slab);
            worker_table_move_within(residence->table, 1);
            continue;
        }
        begin_step(slab);
        uv_fs_close(&slab->worker->services->loop, &slab->closing, slab->fd, on_closed);
        slab->fd = -1;
    }
    return steps == 0;
}

bool steps_leave(struct residence *residence)
{
    return (residence->failed || copy_all(residence, true)) && detach_all(residence) &&
           close_all(residence) && !any_busy(residence);
}

/* ---- Getting it back ---- */

static void on_attached(struct call *call, const struct answer *answer)
{
    struct slab *slab = CONTAINER_OF(call, struct slab, move.call);
    if (check_answer(slab->worker, answer)) {
        slab->move.detached = false;
        if (!slab->origin && slab->fd < 0 && (slab->fd = fd_list_take(answer->fds, 0)) < 0) {
            struct failure failure;
            fail(&failure, SYSTEM, "the worker gave no descriptor for new device memory");
            note_failure(slab->worker->share->residence, &failure);
        }
    }
    end_step(slab);
}

static void attach(struct slab *slab)
{
    Xpud__ResourceHandle handle = XPUD__RESOURCE_HANDLE__INIT;
    Xpud__Command command = XPUD__COMMAND__INIT;
    handle.resource = slab->id;
    command.body_case = XPUD__COMMAND__BODY_ATTACH_SLAB;
    command.attach_slab = &handle;
    begin_step(slab);
    worker_call(slab->worker, &slab->move.call, &command, slab_origin(slab)->fd, on_attached);
}

/* An origin that is away needs a process. Other workers get their slabs when they start. */
static bool attach_all(struct residence *residence, bool replicas)
{
    size_t steps = 0;
    residence_for_each_slab (slab, residence) {
        if ((slab->origin != NULL) != replicas || slab->lost || slab_origin(slab)->lost ||
            slab->state == SLAB_DESTROYING)
            continue;
        if (slab->move.away && !slab->worker->child && !ensure_process(slab->worker))
            return false;
        if (slab->move.detached && slab->worker->child && may_start(&steps, slab))
            attach(slab);
    }
    return steps == 0;
}

bool steps_return(struct residence *residence)
{
    if (residence->failed)
        return !any_busy(residence);
    return attach_all(residence, false) && attach_all(residence, true) &&
           copy_all(residence, false);
}
