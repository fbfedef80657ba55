/*
 * Starts Level Zero, once per process, and keeps the list of its devices and sub-devices. Any
 * thread may call these, and what they return lasts as long as the process.
 */
#pragma once

#include "daemon/backend/level_zero/api.h"
#include "proto/limits.h"

struct found_device {
    ze_driver_handle_t driver;
    ze_device_handle_t handle;
    const struct found_device *parent; /* NULL unless it is a sub-device */
    uint32_t sub_device_count;
    uint8_t uuid[UUID_BYTES];          /* the driver's, changed only if it is not unique */
    ze_device_properties_t properties; /* timerResolution is in hertz, or 0 */
};

/* Returns all devices, each parent before its sub-devices. Fails if there is none. */
const struct found_device *discovery_list(size_t *count, struct failure *failure);

const struct found_device *discovery_find(const uint8_t uuid[UUID_BYTES], struct failure *failure);
