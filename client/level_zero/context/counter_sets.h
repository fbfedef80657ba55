/* The counter sets of a context's event pools, listed so that their waiters can be released. */
#pragma once

#include <pthread.h>
#include <xpud.h>

#include "proto/base/list.h"

struct counter_set {
    xpud_counters *counters;
    bool is_shared; /* with other processes */
    struct list node;
};

struct counter_sets {
    pthread_mutex_t lock;
    struct list all;
};

void counter_sets_init(struct counter_sets *sets);
void counter_sets_add(struct counter_sets *sets, struct counter_set *set);

/* Removes the set and closes its counters, unless it has none. */
void counter_sets_close(struct counter_sets *sets, struct counter_set *set);

/*
 * Fails each counter that is 0, which cancels the commands that wait for it. Shared sets are left
 * alone, and the result is false if there is one.
 */
bool counter_sets_cancel_waits(struct counter_sets *sets);
