/* Slabs: registered host mappings, and device memory behind a descriptor. Any thread may call. */
#pragma once

#include "daemon/backend/backend.h"

struct cuda_device;

bool cuda_memory_import(struct cuda_device *device, struct backend_memory *memory,
                        struct failure *failure);
bool cuda_memory_create(struct cuda_device *device, struct backend_memory *memory, int *fd,
                        struct failure *failure);
bool cuda_memory_restore(struct cuda_device *device, struct backend_memory *memory, int fd,
                         struct failure *failure);
bool cuda_memory_zero(struct cuda_device *device, struct backend_memory *memory,
                      struct failure *failure);
void cuda_memory_release(struct cuda_device *device, struct backend_memory *memory);
