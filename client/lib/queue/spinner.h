/*
 * Decides how long a thread spins before it sleeps for a job or a counter. Falling asleep and being
 * woken costs tens of microseconds, more than a short job takes.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "proto/transport/spin.h"

/* A dead daemon wakes nobody, so a sleeping thread polls its socket this often. */
#define CLOSE_CHECK_NS (100 * NS_PER_MS)

struct spinner {
    enum cores cores;
    atomic_uint long_waits; /* how many waits in a row have far outlasted their spinning */
};

/* One wait's spinning. */
struct spin {
    uint64_t until_ns;
    uint64_t yield_at_ns;
    uint64_t yield_interval_ns;
};

/* Plans the spinning of a wait that begins at `since_ns`. */
struct spin spinner_plan(const struct spinner *spinner, uint64_t since_ns, uint64_t deadline_ns);

/* Whether the wait should look again without sleeping. This first rests, or yields the core. */
bool spin_goes_on(struct spin *spin);

/* Notes the end of a wait that began at `since_ns`. */
void spinner_learn(struct spinner *spinner, uint64_t since_ns);
