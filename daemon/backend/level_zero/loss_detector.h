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

struct loss_detector {
    const struct level_zero_context *context;
    uint64_t next_check_ns;
    uint64_t next_wait_ns;
    bool has_waiter;
    pthread_t waiter;
    /* The wait's result: `waiter` stores it, and loss_detector_check loads it. */
    _Atomic ze_result_t waited;
};

void loss_detector_init(struct loss_detector *loss_detector,
                        const struct level_zero_context *context);
void loss_detector_fini(struct loss_detector *loss_detector);

/*
 * Fails if the device is lost. Call it when a job has shown no progress since `since_ns`. It is
 * cheap and never blocks.
 */
bool loss_detector_check(struct loss_detector *loss_detector, uint64_t since_ns, uint64_t now_ns,
                         struct failure *failure);
