#include "daemon/cpu_driver/base/host.h"

#include <sched.h>

#include "daemon/cpu_driver/base/knobs.h"
#include "proto/base/util.h"

/* A quarter of the memory, up to this much, is left for the rest of the system. */
#define MAX_SPARED_BYTES (2ULL << 30)

struct host_figures host;

/* 0 if the system does not know. */
static uint64_t system_figure(int name)
{
    long figure = sysconf(name);
    return figure > 0 ? (uint64_t)figure : 0;
}

static unsigned count_processors(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return (unsigned)CPU_COUNT(&allowed);
    return (unsigned)MAX(system_figure(_SC_NPROCESSORS_ONLN), 1);
}

void host_read(void)
{
    host.threads = knobs.threads ? (unsigned)knobs.threads : count_processors();

    uint64_t total = system_figure(_SC_PHYS_PAGES) * system_figure(_SC_PAGESIZE);
    uint64_t usable = total - MIN(total / 4, MAX_SPARED_BYTES);
    host.memory_bytes = knobs.memory_bytes ? knobs.memory_bytes : usable;
    uint64_t largest = 1; /* OpenCL asks for at least a quarter of the memory */
    while (largest < usable / 4)
        largest *= 2;
    host.max_allocation_bytes = MIN(largest, host.memory_bytes);

    host.cache_bytes =
        MAX(system_figure(_SC_LEVEL3_CACHE_SIZE), system_figure(_SC_LEVEL2_CACHE_SIZE));
}
