/* Asynchronous command queues, which execute regular lists, and their fences. For any thread. */
#pragma once

#include "daemon/cpu_driver/api.h"

void command_queue_fill_table(ze_command_queue_dditable_t *table);
void command_queue_fill_fence_table(ze_fence_dditable_t *table);
