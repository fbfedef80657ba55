#include "daemon/supervisor/room/move.h"

#include <string.h>

#include "daemon/supervisor/memory/host_store.h"
#include "daemon/supervisor/memory/ledger.h"
#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/modules/module.h"
#include "daemon/supervisor/room/steps.h"

/*
 * A running kernel may be waiting for a job that the pause holds back. So a pause that takes too
 * long is lifted for a moment, and the next one waits twice as long.
 */
#define FIRST_PATIENCE_MS 1000
#define MOST_DOUBLINGS 20
#define REST_AFTER_PAUSE_MS 100

#define REST_AFTER_FAILURE_MS 1000

static uint64_t now_ms_of(const struct residence *residence)
{
    return uv_now(&residence->table->services->loop);
}

static void enter(struct residence *residence, enum residence_state state)
{
    residence->state = state;
    residence->since_ms = now_ms_of(residence);
    residence->copied_bytes = 0;
    residence->failed = false;
    residence->deaths = 0;
    worker_table_move_within(residence->table, 1);
}

/* ---- The log ---- */

static void log_move(struct residence *residence, enum log_level level, const char *text)
{
    const struct log_subject subject = {.tenant = residence->tenant->name,
                                        .device = &residence->device->description.index};
    if (log_rate_limit_take(&residence->tenant->log.moves, strlen(text), monotonic_ns()))
        log_about(level, subject, "tenant %s, device %u: %s", subject.tenant, *subject.device,
                  text);
}

static void log_copied(struct residence *residence, const char *what)
{
    char text[256];
    snprintf(text, sizeof text, "%s %s, in %s", text_bytes(residence->copied_bytes).text, what,
             text_duration((now_ms_of(residence) - residence->since_ms) * NS_PER_MS).text);
    if (residence->copied_bytes > 0)
        log_move(residence, LOG_LEVEL_INFO, text);
}

void move_set_problem(struct residence *residence, const struct failure *problem)
{
    if (residence->problem.code == XPUD__CODE__OK)
        log_move(residence, LOG_LEVEL_WARNING, problem->message);
    residence->problem = *problem;
}

static void note_failed_move(struct residence *residence, const char *what)
{
    failure_prefix(&residence->problem, "%s", what);
    log_move(residence, LOG_LEVEL_WARNING, residence->problem.message);
    residence->rest_until_ms = now_ms_of(residence) + REST_AFTER_FAILURE_MS;
}

/* ---- Choosing slabs ---- */

uint64_t move_movable_bytes(const struct residence *residence)
{
    uint64_t bytes = 0;
    residence_for_each_slab (slab, residence)
        bytes += slab_can_leave(slab) ? slab->spec.size : 0;
    return bytes;
}

/* Marks the slabs that fit in `bytes`, and if those are too few the smallest of the others. */
uint64_t move_round_to_slabs(struct residence *residence, uint64_t bytes)
{
    uint64_t total = 0;
    struct slab *smallest = NULL;
    residence_for_each_slab (slab, residence) {
        slab->move.chosen = slab_can_leave(slab) && slab->spec.size <= bytes - total;
        if (slab->move.chosen)
            total += slab->spec.size;
        else if (slab_can_leave(slab) && (!smallest || slab->spec.size < smallest->spec.size))
            smallest = slab;
    }
    if (total == bytes || !smallest)
        return total;
    smallest->move.chosen = true;
    return total + smallest->spec.size;
}

/* ---- Being on the device ---- */

void move_close_store(struct residence *residence)
{
    residence_for_each_slab (slab, residence)
        slab->move.has_room = false;
    host_store_close(residence);
}

static void let_jobs_run(struct residence *residence)
{
    enter(residence, RESIDENCE_ON_DEVICE);
    move_close_store(residence);
    residence->active_ms = now_ms_of(residence);
    residence->wanted_until_ms = residence->leaving_ms = residence->refused_bytes = 0;
    if (residence->resuming) {
        residence->suspended = residence->resuming = false;
        log_move(residence, LOG_LEVEL_INFO, "resumed");
    }
    list_for_each (worker, &residence->table->all, struct worker, link) {
        if (worker->share == residence->share)
            worker_unpause(worker);
    }
}

static bool any_away(const struct residence *residence)
{
    residence_for_each_slab (slab, residence) {
        if (slab->move.away && !slab->lost)
            return true;
    }
    return false;
}

/* Whether a worker has a slab with no memory, as after a return that failed late. */
static bool any_detached(const struct residence *residence)
{
    residence_for_each_slab (slab, residence) {
        if (slab->move.detached && slab->worker->child && !slab->lost)
            return true;
    }
    return false;
}

/* ---- Leaving ---- */

/* Charges the host for the slabs that are to leave. */
static bool take_host_room(struct residence *residence, struct failure *failure)
{
    struct device_change change = {.device = residence->device};
    move_round_to_slabs(residence, residence->leave_bytes);
    residence_for_each_slab (slab, residence)
        change.leaving_bytes += slab->move.chosen && !slab->move.has_room ? slab->spec.size : 0;
    if (change.leaving_bytes == 0)
        return true;
    /* The plan has checked what the host must keep free, so only its limit matters here. */
    if (!ledger_check_move(residence->table, &change, MOVE_FOR_RETURN, failure) ||
        !host_store_open(residence, failure))
        return false;
    host_store_charge(residence->store, change.leaving_bytes);
    residence_for_each_slab (slab, residence)
        slab->move.has_room |= slab->move.chosen;
    return true;
}

static void start_copying_out(struct residence *residence)
{
    enter(residence, RESIDENCE_LEAVING);
    residence->given_up = 0;
    residence->failed = !take_host_room(residence, &residence->problem);
}

static void finish_leaving(struct residence *residence)
{
    log_copied(residence, residence->suspended ? "moved to the host, to suspend the tenant"
                                               : "moved to the host, to make room");
    residence->leaving_ms += now_ms_of(residence) - residence->since_ms;
    if (residence->failed) {
        note_failed_move(residence, "its memory could not move to the host");
        residence->suspended = residence->resuming = false;
    }
    enter(residence, RESIDENCE_AWAY);
}

static void on_paused(struct call *call, const struct answer *answer)
{
    struct worker *worker = CONTAINER_OF(call, struct worker, pause_call);
    worker->pausing = false;
    if (answer->failure && worker->child && worker->paused)
        worker->share->residence->failed = true;
    worker_table_move_within(worker->table, 0);
}

/* Whether a module's variables are getting their initial values. */
static bool is_writing_variables(const struct worker *worker)
{
    for (size_t i = 0; i < worker->modules.count; i++) {
        const struct module *module = worker->modules.entries[i].value;
        if (module->code && module->state == MODULE_LOADING)
            return true;
    }
    return false;
}

/* Pauses the workers, and returns whether nothing touches the tenant's device memory any more. */
static bool pause_workers(struct residence *residence)
{
    bool quiet = true;
    list_for_each (worker, &residence->table->all, struct worker, link) {
        if (worker->share != residence->share)
            continue;
        if (worker->child && !worker->paused && !worker->pausing) {
            worker->pausing = true;
            worker_pause(worker, residence->only_if_idle, on_paused);
        }
        slab_trim_pool(worker, 0);
        quiet &= !worker->pausing && !is_writing_variables(worker);
        list_for_each (slab, &worker->slabs, struct slab, link)
            quiet &= slab->state == SLAB_HELD || slab->in_host_memory;
    }
    return quiet;
}

static void advance_pause(struct residence *residence)
{
    uint64_t now_ms = now_ms_of(residence);
    uint64_t patience_ms = (uint64_t)FIRST_PATIENCE_MS << MIN(residence->given_up, MOST_DOUBLINGS);
    bool is_busy =
        residence->failed || (residence->only_if_idle && residence_is_wanted(residence, now_ms));
    if (is_busy || residence->resuming) {
        let_jobs_run(residence);
    } else if (pause_workers(residence)) {
        start_copying_out(residence);
    } else if (now_ms - residence->since_ms >= patience_ms) {
        residence->given_up++;
        residence->rest_until_ms = now_ms + REST_AFTER_PAUSE_MS;
        let_jobs_run(residence);
    }
}

void move_begin_leaving(struct residence *residence, uint64_t bytes, bool only_if_idle)
{
    residence->leave_bytes = bytes;
    residence->only_if_idle = only_if_idle;
    residence->problem.code = XPUD__CODE__OK;
    if (residence->state == RESIDENCE_AWAY)
        start_copying_out(residence);
    else
        enter(residence, RESIDENCE_PAUSING);
}

/* ---- Returning ---- */

void move_begin_return(struct residence *residence)
{
    enter(residence, RESIDENCE_RETURNING);
    residence_for_each_slab (slab, residence) {
        slab->move.chosen = false;
        if (slab->move.off_device && slab->state == SLAB_HELD && !slab->lost) {
            slab->move.off_device = false;
            ledger_move_in(residence, slab->spec.size);
        }
    }
}

/* Gives up the room that the return has taken. The tenant goes to the back of the line. */
static void undo_return(struct residence *residence)
{
    residence->refused_bytes = 0;
    residence_for_each_slab (slab, residence) {
        if (slab->move.away && slab->fd < 0 && residence->problem.code == XPUD__CODE__OUT_OF_MEMORY)
            residence->refused_bytes += slab->spec.size;
    }
    note_failed_move(residence, "its memory could not come back, and is safe on the host");
    residence->resuming = false;
    residence->wanted_since_ms = now_ms_of(residence);
    enter(residence, RESIDENCE_LEAVING);
}

static void finish_return(struct residence *residence)
{
    if (residence->failed) {
        undo_return(residence);
        return;
    }
    log_copied(residence, "came back from the host");
    residence->problem.code = XPUD__CODE__OK;
    residence->turn_since_ms = residence->returned_ms = now_ms_of(residence);
    let_jobs_run(residence);
}

void move_advance(struct residence *residence)
{
    if (residence->state == RESIDENCE_ON_DEVICE && residence->resuming)
        let_jobs_run(residence);
    if (residence->state == RESIDENCE_PAUSING)
        advance_pause(residence);
    if (residence->state == RESIDENCE_LEAVING && steps_leave(residence))
        finish_leaving(residence);
    if (residence->state == RESIDENCE_AWAY && !any_away(residence)) {
        move_close_store(residence);
        if (!residence->suspended && !any_detached(residence))
            let_jobs_run(residence);
    }
    if (residence->state == RESIDENCE_RETURNING && steps_return(residence))
        finish_return(residence);
}
