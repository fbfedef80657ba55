/* Whether waiting by spinning pays on this host. The client and the worker judge that alike. */
#pragma once

#include <sched.h>
#include <string.h>

#include "proto/base/util.h"
#include "proto/xpud.pb-c.h"

/* With cores to spare, a thread spins this long before sched_yield, which is a system call. */
#define SPIN_TIGHT_NS (20 * NS_PER_US)

enum cores {
    CORES_SCARCE, /* the kernel needs the core that a spinning client would take */
    CORES_SHARED, /* spinning is worth while, but a spinning thread should yield its core */
    CORES_SPARE,  /* a client and its worker can both spin, and leave cores for the rest */
};

/* Leaves a core's resources to its other hardware thread for some tens of nanoseconds. */
static inline void spin_rest(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static inline enum cores spin_judge_cores(const Xpud__DeviceProperties *device)
{
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
    if (strcmp(device->device_type, "cpu") == 0)
        return count <= 2 ? CORES_SCARCE : CORES_SHARED;
    return count >= 4 ? CORES_SPARE : CORES_SHARED;
}
