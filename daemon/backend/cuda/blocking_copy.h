/* Copies between the worker's own memory and the device's, and waits. Any thread may call. */
#pragma once

#include "daemon/backend/backend.h"

struct cuda_device;

bool cuda_blocking_copy(struct cuda_device *device, uint64_t destination, uint64_t source,
                        size_t size, struct failure *failure);
