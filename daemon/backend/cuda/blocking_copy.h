/* Copies and zeroes that are no queue's jobs, and that wait for their end. Any thread may call. */
#pragma once

#include "daemon/backend/backend.h"

struct cuda_device;

bool cuda_blocking_copy(struct cuda_device *device, uint64_t destination, uint64_t source,
                        size_t size, struct failure *failure);

bool cuda_blocking_zero(struct cuda_device *device, uint64_t address, size_t size,
                        struct failure *failure);
