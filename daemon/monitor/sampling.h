/* Reads the sensors of one driver's devices, whenever the supervisor asks for a sample. */
#pragma once

#include "daemon/backend/backend.h"

/*
 * Answers requests until the supervisor leaves, and then returns true. Fails if no device has
 * sensors.
 */
bool sampling_serve(const struct backend *backend, char *const *uuids, size_t count,
                    struct failure *failure);
