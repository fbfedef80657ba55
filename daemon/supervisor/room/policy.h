/*
 * Chooses whose memory leaves a device. It reads no clock and changes nothing.
 *
 * An allocation displaces only tenants that have long been idle. A displaced tenant that has work
 * again must not be worse off for long, so it may also displace the *borrowers*, which took room
 * while somebody was out, even if they are busy. Tenants that do not fit together then take turns,
 * each long enough that moving takes a small part of the time. A busy tenant that has borrowed
 * nothing is never moved.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A busy borrower keeps the device for this many times what a swap takes, and at least 1 s. */
#define POLICY_TURN_SWAPS 8
#define POLICY_LEAST_TURN_MS 1000

/*
 * An idle one gives way sooner: after this many swaps' time with no job, and at least 250 ms; or
 * once it is long idle. But a tenant that has returned stays that long, lest it thrash.
 */
#define POLICY_GRACE_SWAPS 2
#define POLICY_LEAST_GRACE_MS 250

/* Another tenant on the device. */
struct occupant {
    uint64_t movable_bytes;
    uint64_t borrowed_bytes;
    uint64_t active_ms; /* when it last had a job, or wanted one */
    uint64_t turn_since_ms;
    uint64_t returned_ms; /* when it last came back from the host; or 0 */
    bool paused;          /* part of its memory is out already, so it runs nothing */
    bool unavailable;     /* it cannot begin a move just now */

    /* The plan. */
    uint64_t leave_bytes;
    bool only_if_idle; /* it stays if it turns out to be running a job */
};

struct demand {
    uint64_t bytes;
    bool is_return;
    uint64_t swap_ms; /* for a return: how long moving others out and the tenant in will take */
    uint64_t idle_ms; /* how long is long idle */
    uint64_t now_ms;
};

enum plan {
    PLAN_READY, /* the occupants' `leave_bytes` add up to the demand */
    PLAN_LATER, /* they will, once the borrowers' turns have ended */
    PLAN_NONE,
};

/* Nobody moves unless the whole demand can be met. */
enum plan policy_plan(struct occupant *occupants, size_t count, const struct demand *demand);
