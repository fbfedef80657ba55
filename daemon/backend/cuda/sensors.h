/*
 * Readings from NVML, which is opened at run time. Nothing here starts CUDA, so the monitor holds
 * no context and no device memory.
 */
#pragma once

#include "daemon/backend/backend.h"

struct cuda_sensors;

struct cuda_sensors *cuda_sensors_open(const uint8_t uuid[UUID_BYTES], struct failure *failure);
void cuda_sensors_read(struct cuda_sensors *sensors, struct readings *readings);
bool cuda_sensors_list_processes(struct cuda_sensors *sensors, struct driver_processes *processes);
void cuda_sensors_close(struct cuda_sensors *sensors);
