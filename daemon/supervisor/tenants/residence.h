/*
 * Where a tenant's memory of one device is: on the device, or partly on the host. room/ moves it.
 * The layers below only read `state`, and note what the tenant does and wants.
 */
#pragma once

#include "proto/base/failure.h"
#include "proto/base/list.h"

/* What waits for the memory says so again and again, and is forgotten after this much silence. */
#define RESIDENCE_WISH_MS 2000

/* In every state but the first, the tenant's workers are paused and it gets no device memory. */
enum residence_state {
    RESIDENCE_ON_DEVICE,
    RESIDENCE_PAUSING, /* its running jobs are ending */
    RESIDENCE_LEAVING,
    RESIDENCE_AWAY, /* some or all of its slabs are on the host */
    RESIDENCE_RETURNING,
};

struct residence {
    struct list link; /* in the worker table */
    struct worker_table *table;
    struct device *device;
    struct tenant *tenant;
    struct share *share;
    enum residence_state state;
    struct host_store *store; /* NULL unless slabs are on the host, or on their way */

    bool suspended;
    bool suspended_by_other; /* by an administrator of another tenant */
    bool resuming;           /* `suspended` ends once the memory is back */

    /* The ledger keeps these two. */
    uint64_t moved_bytes;    /* of the slabs that no longer take room on the device */
    uint64_t borrowed_bytes; /* what it has taken of the device while others were moved out */

    /* Times are the loop's. */
    uint64_t active_ms;       /* its last lease of device memory, or its last return */
    uint64_t turn_since_ms;   /* when it returned, or began to borrow */
    uint64_t returned_ms;     /* or 0 */
    uint64_t wanted_since_ms; /* its place in the line of those that wait to return */
    uint64_t wanted_until_ms;
    uint64_t claim_until_ms; /* room is being made for it, which no return may take */
    uint64_t rest_until_ms;  /* after a move that did not succeed, the next waits until then */
    uint64_t leaving_ms;     /* how long moving out what is on the host has taken */

    /* The move that is under way. */
    uint64_t since_ms;      /* when `state` began */
    uint64_t leave_bytes;   /* how much is to leave, at least */
    uint64_t copied_bytes;  /* so far */
    uint64_t refused_bytes; /* what the driver had no room for, at the last return */
    bool only_if_idle;      /* a job cancels the pause, and is not waited for */
    bool failed;
    unsigned deaths;        /* of workers, during this move */
    unsigned given_up;      /* pauses in a row whose jobs did not end in time */
    struct failure problem; /* why the last move failed or cannot begin; or OK */
};

static inline bool residence_is_wanted(const struct residence *residence, uint64_t now_ms)
{
    return now_ms < residence->wanted_until_ms;
}

/* Whether the tenant has had to give room away, and has a right to get it back. */
static inline bool residence_is_displaced(const struct residence *residence)
{
    return residence->moved_bytes > 0 && !residence->suspended;
}

static inline bool residence_is_moving(const struct residence *residence)
{
    return residence->state == RESIDENCE_LEAVING || residence->state == RESIDENCE_RETURNING;
}
