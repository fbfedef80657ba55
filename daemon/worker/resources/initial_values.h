/* Gives the program-scope variables of a module's instance their initial values. */
#pragma once

#include "daemon/tools/compile.pb-c.h"
#include "daemon/worker/process/device.h"

/*
 * Writes the values into `slab`, which is zeroed and which no job uses. `is_mapped` says that this
 * process has the slab mapped, and so need not ask the driver. This may block.
 */
bool initial_values_write(const Xpud__ModuleState *state, const struct worker_device *device,
                          const struct backend_memory *slab, bool is_mapped,
                          struct failure *failure);
