/* The monitor's long life: it reads the sensors of one driver's devices whenever it is asked. */
#pragma once

#include "daemon/backend/backend.h"

/* Returns true once the supervisor has left. Fails if no device has sensors. */
bool sampling_serve(const struct backend *backend, char *const *uuids, size_t count,
                    struct failure *failure);
