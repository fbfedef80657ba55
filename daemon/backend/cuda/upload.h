/* Writes the worker's own bytes to device memory. Any thread may call. */
#pragma once

#include "daemon/backend/backend.h"

struct cuda_device;

bool cuda_upload(struct cuda_device *device, uint64_t address, const void *data, size_t size,
                 struct failure *failure);
