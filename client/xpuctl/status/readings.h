/* A device's sensor readings, for tables and JSON. One that is not available is never a zero. */
#pragma once

#include "client/xpuctl/output/json.h"
#include "proto/base/text.h"

/* NULL if the device has none of that part. */
const Xpud__Reading *reading_find(const Xpud__Device *device, Xpud__Sensor sensor,
                                  const char *part);

/* As in "215 W", of the GPU itself where there are several; or empty. */
struct short_text reading_text(const Xpud__Device *device, Xpud__Sensor sensor);

/* The memory that all processes use, and the device's size: "1.50 GiB / 80.0 GiB". */
struct short_text reading_memory_text(const Xpud__Device *device);

json_t *readings_json(const Xpud__Device *device);
