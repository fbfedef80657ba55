/* Slabs: registered host mappings, and device memory behind a descriptor. Any thread may call. */
#pragma once

#include "daemon/backend/backend.h"

bool cuda_memory_import(struct backend_device *device, struct backend_memory *memory,
                        struct failure *failure);
bool cuda_memory_create(struct backend_device *device, struct backend_memory *memory, int *fd,
                        struct failure *failure);
bool cuda_memory_restore(struct backend_device *device, struct backend_memory *memory, int fd,
                         struct failure *failure);
bool cuda_memory_zero(struct backend_device *device, struct backend_memory *memory,
                      struct failure *failure);
void cuda_memory_release(struct backend_device *device, struct backend_memory *memory);
