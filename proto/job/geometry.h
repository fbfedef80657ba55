/* Checks a launch's range against the kernel and the device, and picks a group if none is given. */
#pragma once

#include "proto/job/job.h"

/*
 * Like the group that geometry_plan picks, but smaller where that spreads the range over more of a
 * GPU's compute units. The launch has 1 to 3 dimensions.
 */
void geometry_spread(const Xpud__DeviceProperties *device, const Xpud__Kernel *kernel,
                     const Xpud__Launch *launch, uint32_t group[3]);

/* Fills in the plan's offset, dimensions, group_size and group_count. */
bool geometry_plan(const Xpud__DeviceProperties *device, const Xpud__Kernel *kernel,
                   const Xpud__Launch *launch, struct launch_plan *plan, struct failure *failure);
