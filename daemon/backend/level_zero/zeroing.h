/* Zeroes new device memory, on a command list of its own. Several threads may call at once. */
#pragma once

#include <pthread.h>

#include "daemon/backend/level_zero/job_list.h"

struct level_zero_device;

struct level_zero_zeroing {
    pthread_mutex_t lock; /* guards the rest, which is made on first use */
    struct job_list list;
    ze_event_pool_handle_t pool;
    ze_event_handle_t event;
};

void zeroing_init(struct level_zero_zeroing *zeroing, struct level_zero_device *device);
void zeroing_fini(struct level_zero_zeroing *zeroing);

/* Zeroes a range of device memory, and waits until that is done. */
bool zeroing_run(struct level_zero_zeroing *zeroing, uint64_t address, uint64_t size,
                 struct failure *failure);
