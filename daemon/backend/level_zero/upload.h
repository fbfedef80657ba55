/* Writes the worker's own bytes to device memory. Any thread may call. */
#pragma once

#include "daemon/backend/backend.h"

struct level_zero_device;

bool upload_to_device(struct level_zero_device *device, uint64_t address, const void *data,
                      size_t size, struct failure *failure);
