/* Copies between the worker's own memory and the device's, and waits. Any thread may call. */
#pragma once

#include "daemon/backend/backend.h"

struct level_zero_device;

bool level_zero_blocking_copy(struct level_zero_device *device, uint64_t destination,
                              uint64_t source, size_t size, struct failure *failure);
