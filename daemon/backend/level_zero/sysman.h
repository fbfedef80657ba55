/*
 * Starts Sysman, once per process, and finds a device in it. Sysman starts either by zesInit or by
 * an environment variable, and a driver that sees both fails. So call this before any other use of
 * Level Zero.
 */
#pragma once

#include <level_zero/zes_api.h>

#include "proto/base/failure.h"
#include "proto/limits.h"

/* Sysman has handles for whole devices only. Their components say which tile they are on. */
struct sysman_device {
    zes_device_handle_t handle;
    ze_bool_t is_tile;
    uint32_t tile;
};

bool sysman_find(const uint8_t uuid[UUID_BYTES], struct sysman_device *device,
                 struct failure *failure);
