#include "daemon/supervisor/room/policy.h"

#include "proto/base/util.h"

/* Who leaves first. */
enum rank {
    RANK_PAUSED,
    RANK_LONG_IDLE,
    RANK_IDLE_BORROWER,
    RANK_BUSY_BORROWER,
    RANK_STAYS,
};

static enum rank rank_of(const struct occupant *occupant, const struct demand *demand)
{
    uint64_t idle_ms = demand->now_ms - occupant->active_ms;
    uint64_t grace_ms = MAX(POLICY_GRACE_SWAPS * demand->swap_ms, POLICY_LEAST_GRACE_MS);
    uint64_t turn_ms = MAX(POLICY_TURN_SWAPS * demand->swap_ms, POLICY_LEAST_TURN_MS);
    bool just_returned = occupant->returned_ms && demand->now_ms - occupant->returned_ms < grace_ms;
    bool long_idle = idle_ms >= MAX(demand->idle_ms, POLICY_LEAST_GRACE_MS) && !just_returned;
    if (occupant->unavailable || occupant->movable_bytes == 0)
        return RANK_STAYS;
    if (occupant->paused && (long_idle || demand->is_return))
        return RANK_PAUSED;
    if (long_idle)
        return RANK_LONG_IDLE;
    if (!demand->is_return || occupant->borrowed_bytes == 0)
        return RANK_STAYS;
    /* A job that has not ended looks like idleness, so a turn that is over comes first. */
    if (demand->now_ms - occupant->turn_since_ms >= turn_ms)
        return RANK_BUSY_BORROWER;
    return idle_ms >= grace_ms ? RANK_IDLE_BORROWER : RANK_STAYS;
}

static bool leaves_before(const struct occupant *a, const struct occupant *b,
                          const struct demand *demand)
{
    enum rank rank = rank_of(a, demand);
    if (rank != rank_of(b, demand))
        return rank < rank_of(b, demand);
    return rank <= RANK_LONG_IDLE ? a->active_ms < b->active_ms
                                  : a->borrowed_bytes > b->borrowed_bytes;
}

static struct occupant *find_next(struct occupant *occupants, size_t count,
                                  const struct demand *demand)
{
    struct occupant *next = NULL;
    for (struct occupant *each = occupants; each < occupants + count; each++) {
        if (each->leave_bytes == 0 && (!next || leaves_before(each, next, demand)))
            next = each;
    }
    return next;
}

enum plan policy_plan(struct occupant *occupants, size_t count, const struct demand *demand)
{
    uint64_t now_bytes = 0;
    uint64_t later_bytes = 0;
    for (struct occupant *each = occupants; each < occupants + count; each++) {
        each->leave_bytes = 0;
        if (rank_of(each, demand) != RANK_STAYS)
            now_bytes += each->movable_bytes;
        else if (demand->is_return && (each->borrowed_bytes > 0 || each->paused))
            later_bytes += each->movable_bytes;
    }
    if (now_bytes < demand->bytes)
        return now_bytes + later_bytes < demand->bytes ? PLAN_NONE : PLAN_LATER;

    uint64_t missing = demand->bytes;
    for (struct occupant *next; missing > 0 && (next = find_next(occupants, count, demand));) {
        next->leave_bytes = MIN(missing, next->movable_bytes);
        next->only_if_idle = rank_of(next, demand) != RANK_BUSY_BORROWER;
        missing -= next->leave_bytes;
    }
    return PLAN_READY;
}
