/* Zeroes new device memory, on a list of its own. Several threads may call at once. */
#pragma once

#include <pthread.h>

#include "daemon/backend/level_zero/job_list.h"

struct zeroing {
    pthread_mutex_t lock; /* guards the rest, which is made on first use */
    struct job_list list;
    ze_event_pool_handle_t pool;
    ze_event_handle_t event;
};

void zeroing_init(struct zeroing *zeroing, struct backend_device *device);
void zeroing_fini(struct zeroing *zeroing);

/* Returns once the memory is zero. */
bool zeroing_run(struct zeroing *zeroing, uint64_t address, uint64_t size, struct failure *failure);
