/* Readings from Sysman. */
#pragma once

#include "daemon/backend/backend.h"

struct backend_sensors *sensors_open(const uint8_t uuid[UUID_BYTES], struct failure *failure);
void sensors_read(struct backend_sensors *sensors, struct readings *readings);
void sensors_close(struct backend_sensors *sensors);
