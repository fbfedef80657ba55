/*
 * Decides which tenants may start jobs on one device. It has no clock and no memory of its own, so
 * tests can run it in simulated time.
 *
 * While tenants compete, each is charged for the time that it holds the device, divided by its
 * weight, and the turn goes to the one that is least ahead. The charge is measured here and not
 * reported, so a tenant that lies about its work can waste only its own share.
 *
 * A job cannot be taken back. So a tenant whose turn has ended is charged until its jobs have
 * ended, and the next waits for that, but not for long: then the driver time-slices the two.
 *
 * An idle tenant has the turn in advance, unless it is in debt, so its first job waits for nobody.
 */
#pragma once

#include "daemon/config/config.h"
#include "proto/base/list.h"
#include "proto/transport/turn_seat.h"

/* How long a tenant with a backlog waits for the jobs of one whose turn has ended. */
#define TURN_PATIENCE_NS (200 * NS_PER_MS)

/* The claims of all of a tenant's processes together. */
struct turn_demand {
    uint32_t width; /* 0 if it is idle, and at most TURN_WHOLE_DEVICE */
    bool is_using;  /* it has jobs on the device, or may be about to start one */
    uint64_t oldest_job_ns;
};

/* Totals over the time in which a tenant competed with others for the device. */
struct turn_totals {
    uint64_t competed_ns;
    uint64_t owed_ns; /* the part of it that its weight and its cap entitled it to */
    uint64_t got_ns;
};

/* Where a tenant stands in line for the turn: by rank, and within a rank by `order`. */
struct turn_place {
    enum {
        RANK_URGENT,
        RANK_IN_TURN,
        RANK_BY_LEAD,
        RANK_NONE,
    } rank;
    double order;
};

/* A tenant's standing on the device. It starts zeroed. */
struct turn_account {
    struct list link;

    /* The caller sets these before each decision. */
    struct turn_rules rules;
    struct turn_demand demand;

    /* The decision. */
    uint64_t longest_job_ns; /* see struct turn_page */
    struct turn_totals totals;

    /* The rest is the policy's own. */
    uint32_t width;          /* its demand's at the last decision, or before its pause */
    bool holds_device;       /* it is being charged */
    bool is_chosen;          /* it has the turn, or gets it when others' jobs have ended */
    bool is_pausing;         /* it has no work, and keeps the turn in case more comes */
    double pause_ns;         /* for how long it may still do so */
    bool is_over_cap;        /* it waits until its budget has grown again */
    double lead_ns;          /* its charges beyond the others', divided by its weight */
    double budget_ns;        /* the time that its cap still allows */
    uint64_t idle_ns;        /* when it last ran out of work */
    uint64_t fresh_until_ns; /* until then it counts as just woken */
    uint64_t turn_ends_ns;
    uint64_t withdrawn_ns; /* when it last lost the turn */
    struct turn_place place;
};

struct turn_policy {
    struct list accounts;
    uint64_t decided_ns;
    bool is_contended; /* the busy tenants do not fit on the device together */
};

/*
 * Charges the time since the last decision, and makes a new one. Returns when the next is due even
 * if no demand changes, or UINT64_MAX.
 */
uint64_t turn_policy_decide(struct turn_policy *policy, uint64_t now_ns);

static inline bool turn_account_has_cap(const struct turn_account *account)
{
    return account->rules.max_share_percent < 100;
}
