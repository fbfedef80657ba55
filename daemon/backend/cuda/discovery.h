/* Starts the driver, and finds and describes its devices. Nothing here creates a context. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/cuda/api.h"

bool cuda_list_devices(backend_device_fn *found, void *data, struct failure *failure);

/* The same for a driver that is already loaded. */
bool cuda_describe_devices(backend_device_fn *found, void *data, struct failure *failure);

enum cuda_purpose {
    CUDA_FOR_JOBS,
    CUDA_FOR_COMPILING,
};

/* `*handle` becomes the driver's number for the device. */
bool cuda_find_device(const uint8_t uuid[UUID_BYTES], enum cuda_purpose purpose, int *handle,
                      struct failure *failure);

/* Fails if the card's compute mode lets no process use it. */
bool cuda_check_permitted(int handle, struct failure *failure);

/* Zero for an attribute that the driver does not know. */
uint32_t cuda_attribute(int handle, enum cu_device_attribute attribute);
