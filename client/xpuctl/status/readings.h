/* A device's sensor readings, for tables and JSON. One that is not available is never a zero. */
#pragma once

#include "client/xpuctl/output/json.h"
#include "proto/base/text.h"

/* Returns a sensor's reading for one part of a device, or NULL if there is none. */
const Xpud__Reading *reading_find(const Xpud__Device *device, Xpud__Sensor sensor,
                                  const char *part);

/* Formats a reading, as in "215 W", or gives "". Of several parts it takes the GPU itself. */
struct short_text reading_text(const Xpud__Device *device, Xpud__Sensor sensor);

/* Formats the memory that all processes use, and the device's size: "1.50 GiB / 80.0 GiB". */
struct short_text reading_memory_text(const Xpud__Device *device);

json_t *readings_json(const Xpud__Device *device);
