/* Gives the variables of a module's instance their initial values. */
#pragma once

#include "daemon/worker/resources/resource.h"

/* `slab` is zeroed, and no job uses it. This may block, so it belongs on the thread pool. */
bool initial_values_write(const Xpud__ModuleState *state, const struct resource *slab,
                          struct failure *failure);
