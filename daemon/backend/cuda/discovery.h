/* Starts the driver, and finds and describes its devices. Nothing here creates a context. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/cuda/api.h"

/* Starts the driver, and then does what cuda_describe_devices does. */
bool cuda_list_devices(backend_device_fn *found, void *data, struct failure *failure);

/* Calls `found` for each usable device of a driver that is already loaded. */
bool cuda_describe_devices(backend_device_fn *found, void *data, struct failure *failure);

enum cuda_purpose {
    CUDA_FOR_JOBS,
    CUDA_FOR_COMPILING,
};

/* Starts the driver if need be, and sets `*handle` to its number for the device with this UUID. */
bool cuda_find_device(const uint8_t uuid[UUID_BYTES], enum cuda_purpose purpose, int *handle,
                      struct failure *failure);

/* Fails if the card's compute mode lets no process use it. */
bool cuda_check_permitted(int handle, struct failure *failure);

/* Reads a device attribute. Returns 0 for one that the driver does not know. */
uint32_t cuda_attribute(int handle, enum cu_device_attribute attribute);
