/*
 * The CPU driver's own extension, for what Level Zero cannot say of a launch. The Level Zero
 * backend uses it where a driver lists it.
 *
 * It is set as one more argument of a kernel, and lasts as the others do. A function of the
 * driver's own would bypass the loader, which may have wrapped the kernel's handle.
 */
#pragma once

#include <stdint.h>

#include "daemon/backend/start_gate.h"

#define RANGE_EXTENSION_NAME "ZE_xpud_launch_range"
#define RANGE_EXTENSION_INDEX UINT32_MAX

struct range_extension {
    uint32_t dimensions;     /* what get_work_dim returns, unless the launch spans more */
    uint32_t offset_high[3]; /* the bits above those of zeKernelSetGlobalOffsetExp */
    struct start_gate gate;  /* its stamps may be NULL */
    const struct start_gate *recorded_gate; /* unless NULL, read in its place at each run */
};
