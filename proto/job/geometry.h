/* Checks a launch's range against the kernel and the device, and picks a group if none is given. */
#pragma once

#include "proto/job/job.h"

/* Fills in the plan's offset, dimensions, group_size and group_count. */
bool geometry_plan(const Xpud__DeviceProperties *device, const Xpud__Kernel *kernel,
                   const Xpud__Launch *launch, struct launch_plan *plan, struct failure *failure);
