/*
 * The thread that hands out one device's turns, so that they never wait for the supervisor's loop.
 * It reads each seat's claim (proto/transport/turn_seat.h), asks policy.h, and writes the answer
 * back. It knows tenants and seats, and nothing of what sits there.
 *
 * It sleeps while nobody competes. Every function here is for the loop's thread.
 */
#pragma once

#include "daemon/supervisor/turns/policy.h"

struct arbiter;

/* A tenant, as the arbiter knows it. It lasts as long as the arbiter. */
struct arbiter_tenant;

struct arbiter *arbiter_new(struct failure *failure);

/* Accepts NULL. */
void arbiter_free(struct arbiter *arbiter);

struct arbiter_tenant *arbiter_add_tenant(struct arbiter *arbiter, struct turn_rules rules,
                                          struct failure *failure);

void arbiter_set_rules(struct arbiter_tenant *tenant, struct turn_rules rules);

/* Makes a seat, which lasts until the socket in `fds` is closed. The caller owns both of `fds`. */
bool arbiter_add_seat(struct arbiter_tenant *tenant, int fds[TURN_FD_COUNT],
                      struct failure *failure);

struct turn_totals arbiter_read_totals(struct arbiter_tenant *tenant);

/* Whether the tenant has work, but has used up what its cap allows for now. */
bool arbiter_is_held_by_cap(struct arbiter_tenant *tenant);
