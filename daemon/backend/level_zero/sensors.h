/* Reads a device's sensors through Sysman, Level Zero's management API. */
#pragma once

#include "daemon/backend/backend.h"

struct level_zero_sensors;

struct level_zero_sensors *level_zero_sensors_open(const uint8_t uuid[UUID_BYTES],
                                                   struct failure *failure);
void level_zero_sensors_read(struct level_zero_sensors *sensors, struct readings *readings);
bool level_zero_sensors_list_processes(struct level_zero_sensors *sensors,
                                       struct driver_processes *processes);
void level_zero_sensors_close(struct level_zero_sensors *sensors);
