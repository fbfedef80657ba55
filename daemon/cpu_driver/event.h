/* Events and their pools. Any thread may use them; the scheduler does the signalling. */
#pragma once

#include <stdatomic.h>

#include "daemon/cpu_driver/api.h"

struct event {
    struct event_pool *pool;
    atomic_bool signalled;  /* stored after `times`, and loaded before them */
    unsigned live_commands; /* that will signal it or wait for it; under the scheduler lock */
    ze_kernel_timestamp_data_t times;
};

/* SUCCESS, NOT_READY or DEVICE_LOST. */
ze_result_t event_wait(struct event *event, uint64_t timeout_ns);

void event_fill_pool_table(ze_event_pool_dditable_t *table);
void event_fill_table(ze_event_dditable_t *table);
