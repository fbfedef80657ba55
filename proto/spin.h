/* What the two sides of a queue agree on about spinning. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <string.h>

#include "proto/util.h"
#include "proto/xpud.pb-c.h"

/* With cores to spare, a spinner does not offer its core for this long: that is a system call. */
#define SPIN_TIGHT_NS (20 * NS_PER_US)

/* Whether a client and its worker can both spin, and leave cores for the rest. */
static inline bool spin_has_spare_cores(const Xpud__DeviceProperties *device)
{
    cpu_set_t cores;
    return strcmp(device->device_type, "cpu") != 0 &&
           sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) >= 4;
}
