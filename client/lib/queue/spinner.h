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

/*
 * Whether a wait that began at `since_ns` should look again without sleeping. This may first yield
 * the core.
 */
bool spinner_keeps_spinning(const struct spinner *spinner, uint64_t since_ns, uint64_t deadline_ns);

/* Notes the end of a wait that began at `since_ns`. */
void spinner_learn(struct spinner *spinner, uint64_t since_ns);
