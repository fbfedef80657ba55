#include "daemon/supervisor/room/room.h"

#include <stdlib.h>

#include "daemon/supervisor/memory/ledger.h"
#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/queues/journal_reader.h"
#include "daemon/supervisor/room/move.h"
#include "daemon/supervisor/room/policy.h"

/* While a tenant waits for something that sends no word, such as the end of a turn. */
#define LOOK_INTERVAL_MS 20

/* Longer than a request that is run again takes to come back for its room. */
#define CLAIM_MS 500

static uint64_t now_ms_of(const struct worker_table *table)
{
    return uv_now(&table->services->loop);
}

static bool are_neighbours(const struct residence *one, const struct residence *other)
{
    return one != other && one->device == other->device;
}

/* ---- Choosing who leaves ---- */

static struct occupant describe(const struct residence *residence, uint64_t now_ms)
{
    bool is_settled = residence->state == RESIDENCE_ON_DEVICE || residence->state == RESIDENCE_AWAY;
    return (struct occupant){
        .movable_bytes = move_movable_bytes(residence),
        .borrowed_bytes = residence->borrowed_bytes,
        .active_ms = residence_is_wanted(residence, now_ms)
                         ? now_ms
                         : MAX(residence->active_ms, residence->share->last_success_ms),
        .turn_since_ms = residence->turn_since_ms,
        .returned_ms = residence->returned_ms,
        .paused = residence->state == RESIDENCE_AWAY,
        .unavailable = !is_settled || residence->suspended || now_ms < residence->rest_until_ms,
    };
}

/* `occupants` are the asker's neighbours, in the table's order. */
static bool carry_out(struct residence *asker, const struct occupant *occupants,
                      uint64_t arriving_bytes, bool is_return, struct failure *failure)
{
    struct device_change change = {asker->device, .arriving_bytes = arriving_bytes};
    const struct occupant *occupant = occupants;
    list_for_each (other, &asker->table->residences, struct residence, link) {
        if (!are_neighbours(asker, other))
            continue;
        if (occupant->leave_bytes > 0)
            change.leaving_bytes += move_round_to_slabs(other, occupant->leave_bytes);
        occupant++;
    }
    if (!ledger_check_move(asker->table, &change, is_return ? MOVE_FOR_RETURN : MOVE_FOR_ALLOCATION,
                           failure))
        return false;
    occupant = occupants;
    list_for_each (other, &asker->table->residences, struct residence, link) {
        if (!are_neighbours(asker, other))
            continue;
        if (occupant->leave_bytes > 0)
            move_begin_leaving(other, occupant->leave_bytes, occupant->only_if_idle);
        occupant++;
    }
    return true;
}

/*
 * Starts moving `bytes` of others' memory out, if the policy and the host allow. The code of
 * `obstacle` stays as it is unless the host is why not.
 */
static enum plan displace(struct residence *asker, uint64_t bytes, uint64_t arriving_bytes,
                          struct failure *obstacle)
{
    struct worker_table *table = asker->table;
    const struct demand demand = {
        .bytes = bytes,
        .is_return = asker->state == RESIDENCE_AWAY && !asker->suspended,
        .swap_ms = 2 * asker->leaving_ms,
        .idle_ms = table->services->config->move_idle_after_ns / NS_PER_MS,
        .now_ms = now_ms_of(table),
    };
    struct occupant *occupants = calloc(list_length(&table->residences) + 1, sizeof *occupants);
    if (!occupants)
        return PLAN_NONE;
    journal_reader_read_all(table);
    size_t count = 0;
    list_for_each (other, &table->residences, struct residence, link) {
        if (are_neighbours(asker, other))
            occupants[count++] = describe(other, demand.now_ms);
    }
    enum plan plan = policy_plan(occupants, count, &demand);
    if (plan == PLAN_READY &&
        !carry_out(asker, occupants, arriving_bytes, demand.is_return, obstacle))
        plan = table->host_releases > 0 ? PLAN_LATER : PLAN_NONE;
    free(occupants);
    return plan;
}

/* ---- Room for an allocation ---- */

/* Whether a neighbour's memory is on its way out, and no running job stands in its way. */
static bool room_is_coming(const struct residence *asker)
{
    list_for_each (other, &asker->table->residences, struct residence, link) {
        if (are_neighbours(asker, other) &&
            (other->state == RESIDENCE_LEAVING ||
             (other->state == RESIDENCE_PAUSING && other->only_if_idle)))
            return true;
    }
    return false;
}

/* As room_make. `arriving_bytes` are `size`, or else the asker's own that are on the host. */
static bool make_room(struct residence *asker, uint64_t needed_bytes, uint64_t arriving_bytes,
                      struct failure *refusal)
{
    uint64_t now_ms = now_ms_of(asker->table);
    if (room_is_coming(asker)) {
        if (now_ms < asker->claim_until_ms)
            asker->claim_until_ms = now_ms + CLAIM_MS;
        return true;
    }
    struct failure obstacle = {.code = XPUD__CODE__OK};
    enum plan plan = displace(asker, needed_bytes, arriving_bytes, &obstacle);
    asker->claim_until_ms = plan == PLAN_READY ? now_ms + CLAIM_MS : 0;
    if (plan == PLAN_NONE && obstacle.code != XPUD__CODE__OK)
        failure_prefix(refusal, "idle tenants cannot make room, because %s", obstacle.message);
    return plan != PLAN_NONE;
}

bool room_make(struct residence *asker, uint64_t size, struct failure *refusal)
{
    struct failure ignored;
    if (asker->table->services->stopping || !device_check_movable(asker->device, &ignored))
        return false;
    if (asker->state != RESIDENCE_ON_DEVICE) { /* its own memory must come back first */
        residence_note_wanted(asker);
        return true;
    }
    uint64_t needed = ledger_room_needed(asker, size, true);
    if (needed == 0 && !ledger_check_way_back(asker, size, &ignored))
        return room_host_is_settling(asker->table);
    /* If the ledger has room, programs outside xpud have taken it, and how much is not known. */
    return make_room(asker, needed > 0 ? needed : size, size, refusal);
}

bool room_host_is_settling(const struct worker_table *table)
{
    list_for_each (residence, &table->residences, struct residence, link) {
        if (residence->state == RESIDENCE_RETURNING)
            return true;
    }
    return table->host_releases > 0;
}

/* ---- Room for a return ---- */

/* Frees the device's pooled slabs, and returns the bytes that nobody holds and are being freed. */
static uint64_t free_pools(const struct residence *asker)
{
    uint64_t bytes = 0;
    list_for_each (worker, &asker->table->all, struct worker, link) {
        if (worker->device != asker->device || worker->share == asker->share)
            continue;
        slab_trim_pool(worker, 0);
        list_for_each (slab, &worker->slabs, struct slab, link) {
            if (slab->state > SLAB_HELD && !slab->in_host_memory && !slab->origin &&
                !slab->move.off_device)
                bytes += slab->spec.size;
        }
    }
    return bytes;
}

static void explain_full_device(const struct residence *residence, struct failure *failure)
{
    fail(failure, OUT_OF_MEMORY,
         "%s of tenant %s stay on the host, because other tenants are using device %u and would "
         "have to give up %s",
         text_bytes(residence->moved_bytes).text, residence->tenant->name,
         residence->device->description.index,
         text_bytes(ledger_room_needed(residence, 0, true)).text);
}

/* Returns whether those behind it in the line may try. */
static bool try_return(struct residence *residence)
{
    uint64_t needed = ledger_room_needed(residence, 0, true);
    if (needed > 0 && free_pools(residence) >= needed)
        return false;
    struct failure obstacle = {.code = XPUD__CODE__OK};
    enum plan plan = PLAN_NONE;
    if (MAX(needed, residence->refused_bytes) > 0)
        plan = displace(residence, MAX(needed, residence->refused_bytes), 0, &obstacle);
    /* It held this memory before, so rather than wait for ever it may use the reserve. */
    if (plan == PLAN_NONE && (needed = ledger_room_needed(residence, 0, false)) > 0)
        plan = displace(residence, needed, 0, &obstacle);
    if (plan == PLAN_READY)
        residence->refused_bytes = 0;
    if (plan != PLAN_NONE)
        return false;
    if (needed == 0) {
        move_begin_return(residence);
        return false;
    }
    if (obstacle.code == XPUD__CODE__OK)
        explain_full_device(residence, &obstacle);
    move_set_problem(residence, &obstacle);
    return true;
}

/* A suspended tenant has given its room away, so it asks for room as an allocation does. */
static void try_resume(struct residence *residence)
{
    const uint64_t others_bytes = residence->device->slab_bytes - residence->share->device_bytes;
    uint64_t needed = residence->moved_bytes > 0 ? ledger_room_needed(residence, 0, true) : 0;
    if (needed > others_bytes) /* as after the reserve was raised */
        needed = ledger_room_needed(residence, 0, false);
    struct failure refusal;
    if (needed > 0) {
        explain_full_device(residence, &refusal);
        if (free_pools(residence) >= needed ||
            make_room(residence, needed, residence->moved_bytes, &refusal))
            return;
    } else if (ledger_check_way_back(residence, residence->moved_bytes, &refusal)) {
        move_begin_return(residence);
        return;
    } else if (room_host_is_settling(residence->table)) {
        return;
    }
    residence->resuming = false;
    move_set_problem(residence, &refusal);
}

static bool is_in_line(const struct residence *residence, uint64_t now_ms)
{
    return residence->state == RESIDENCE_AWAY && !residence->suspended &&
           residence_is_wanted(residence, now_ms) && now_ms >= residence->rest_until_ms;
}

/* Whether room on the device is being made for somebody, or is about to be taken. */
static bool is_room_spoken_for(const struct residence *asker, uint64_t now_ms)
{
    list_for_each (other, &asker->table->residences, struct residence, link) {
        bool is_changing = other->state != RESIDENCE_ON_DEVICE && other->state != RESIDENCE_AWAY;
        if (are_neighbours(asker, other) &&
            (now_ms < other->claim_until_ms || (is_changing && !other->suspended)))
            return true;
    }
    return false;
}

static int compare_places(const void *left, const void *right)
{
    uint64_t a = (*(struct residence *const *)left)->wanted_since_ms;
    uint64_t b = (*(struct residence *const *)right)->wanted_since_ms;
    return (a > b) - (a < b);
}

/* On each device, the tenant that has waited longest comes first. */
static void serve_line(struct worker_table *table, uint64_t now_ms)
{
    struct residence **line = calloc(list_length(&table->residences) + 1, sizeof *line);
    if (!line)
        return;
    size_t count = 0;
    list_for_each (residence, &table->residences, struct residence, link) {
        if (is_in_line(residence, now_ms))
            line[count++] = residence;
    }
    qsort(line, count, sizeof *line, compare_places);
    bool blocked[MAX_DEVICES] = {0};
    for (size_t i = 0; i < count; i++) {
        bool *is_blocked = &blocked[line[i]->device->description.index];
        *is_blocked = *is_blocked || is_room_spoken_for(line[i], now_ms) || !try_return(line[i]);
    }
    free(line);
}

/* ---- The timer ---- */

static bool needs_suspending(const struct residence *residence)
{
    return residence->suspended && !residence->resuming &&
           (residence->state == RESIDENCE_ON_DEVICE ||
            (residence->state == RESIDENCE_AWAY && move_movable_bytes(residence) > 0));
}

static bool needs_looking_at(const struct residence *residence, uint64_t now_ms)
{
    if (residence->resuming || needs_suspending(residence))
        return true;
    if (residence->state == RESIDENCE_AWAY)
        return !residence->suspended && residence_is_wanted(residence, now_ms);
    return residence->state != RESIDENCE_ON_DEVICE;
}

/* Borrowing ends once nobody on the device is out, or on the way. */
static void forget_debts(struct worker_table *table)
{
    bool has_lender[MAX_DEVICES] = {0};
    list_for_each (residence, &table->residences, struct residence, link)
        has_lender[residence->device->description.index] |=
            residence->state != RESIDENCE_ON_DEVICE && !residence->suspended;
    list_for_each (residence, &table->residences, struct residence, link) {
        if (!has_lender[residence->device->description.index])
            residence->borrowed_bytes = 0;
    }
}

void room_advance(struct worker_table *table)
{
    const uint64_t now_ms = now_ms_of(table);
    if (table->services->stopping)
        return;
    list_for_each (residence, &table->residences, struct residence, link) {
        if (needs_suspending(residence) && now_ms >= residence->rest_until_ms)
            move_begin_leaving(residence, UINT64_MAX, false);
        move_advance(residence);
        if (residence->resuming && residence->state == RESIDENCE_AWAY)
            try_resume(residence);
    }
    serve_line(table, now_ms);
    forget_debts(table);
    list_for_each (residence, &table->residences, struct residence, link) {
        if (needs_looking_at(residence, now_ms))
            worker_table_move_within(table, LOOK_INTERVAL_MS);
    }
}

void room_stop(struct worker_table *table)
{
    list_for_each (residence, &table->residences, struct residence, link)
        move_close_store(residence);
}
