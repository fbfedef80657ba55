/*
 * Notices a lost device, which polling an event never does. For the queue thread only.
 *
 * Intel's older drivers have no zeDeviceGetStatus, and look for a hang only half a second into a
 * wait. With those, a thread now and then waits that long on an event that is never signalled.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "daemon/backend/level_zero/context.h"

struct health {
    const struct context *context;
    uint64_t next_check_ns;
    uint64_t next_wait_ns;
    bool has_waiter;
    pthread_t waiter;
    _Atomic ze_result_t waited; /* the waiter stores it, and health_check loads it */
};

void health_init(struct health *health, const struct context *context);
void health_fini(struct health *health);

/* Call when a job has shown no progress since `since_ns`. It is cheap and never blocks. */
bool health_check(struct health *health, uint64_t since_ns, uint64_t now_ns,
                  struct failure *failure);
