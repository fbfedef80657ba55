/* What the two sides of a queue agree on about spinning. */
#pragma once

#include <sched.h>
#include <string.h>

#include "proto/base/util.h"
#include "proto/xpud.pb-c.h"

/* With cores to spare, a spinner does not offer its core for this long: that is a system call. */
#define SPIN_TIGHT_NS (20 * NS_PER_US)

enum cores {
    CORES_SCARCE, /* the kernel needs the core that a spinning client would take */
    CORES_SHARED,
    CORES_SPARE, /* a client and its worker can both spin, and leave cores for the rest */
};

static inline enum cores spin_judge_cores(const Xpud__DeviceProperties *device)
{
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
    if (strcmp(device->device_type, "cpu") == 0)
        return count <= 2 ? CORES_SCARCE : CORES_SHARED;
    return count >= 4 ? CORES_SPARE : CORES_SHARED;
}
