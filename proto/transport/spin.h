/* Whether waiting by spinning pays on this host. The client and the worker judge that alike. */
#pragma once

#include <poll.h>
#include <sched.h>
#include <string.h>

#include "proto/base/util.h"
#include "proto/xpud.pb-c.h"

/* With cores to spare, a thread spins this long before sched_yield, which is a system call. */
#define SPIN_TIGHT_NS (20 * NS_PER_US)

/* From this many cores on, a host has some to spare. */
#define SPIN_LEAST_CORES 4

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

static inline int spin_count_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

/*
 * How long a client, the supervisor or a worker looks for the next request or reply before it
 * sleeps. A new client makes several requests in a row, and most take less time than a wake-up.
 * This spinning never yields, because on a busy host each yield would cost a whole time slice.
 */
static inline uint64_t spin_message_ns(void)
{
    return spin_count_cores() >= SPIN_LEAST_CORES ? 200 * NS_PER_US : 0;
}

static inline void spin_until_readable(int fd, uint64_t limit_ns)
{
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    const uint64_t deadline_ns = monotonic_ns() + limit_ns;
    while (monotonic_ns() < deadline_ns && poll(&readable, 1, 0) == 0)
        continue;
}

static inline enum cores spin_judge_cores(const Xpud__DeviceProperties *device)
{
    int count = spin_count_cores();
    if (strcmp(device->device_type, "cpu") == 0)
        return count <= 2 ? CORES_SCARCE : CORES_SHARED;
    return count >= SPIN_LEAST_CORES ? CORES_SPARE : CORES_SHARED;
}
