#include "client/lib/queue/spinner.h"

#define SPIN_NS (200 * NS_PER_US)

/* After this many waits in a row that each took over LONG_WAIT_NS, a wait does not spin first. */
#define LONG_WAITS 4
#define LONG_WAIT_NS (2 * SPIN_NS)

/* A yield is a system call, and slows the worker if that runs on the core's other thread. */
#define SPARE_YIELD_INTERVAL_NS (10 * NS_PER_US)

struct spin spinner_plan(const struct spinner *spinner, uint64_t since_ns, uint64_t deadline_ns)
{
    if (spinner->cores == CORES_SCARCE ||
        atomic_load_explicit(&spinner->long_waits, memory_order_relaxed) >= LONG_WAITS)
        return (struct spin){0};
    uint64_t until_ns = MIN(since_ns + SPIN_NS, deadline_ns);
    if (spinner->cores == CORES_SPARE)
        return (struct spin){until_ns, since_ns + SPIN_TIGHT_NS, SPARE_YIELD_INTERVAL_NS};
    return (struct spin){.until_ns = until_ns};
}

bool spin_goes_on(struct spin *spin)
{
    uint64_t now_ns = monotonic_ns();
    if (now_ns >= spin->until_ns)
        return false;
    if (now_ns < spin->yield_at_ns) {
        spin_rest();
    } else {
        sched_yield(); /* the worker, or the job itself, may need this core */
        spin->yield_at_ns = now_ns + spin->yield_interval_ns;
    }
    return true;
}

void spinner_learn(struct spinner *spinner, uint64_t since_ns)
{
    unsigned long_waits = atomic_load_explicit(&spinner->long_waits, memory_order_relaxed);
    long_waits = monotonic_ns() - since_ns > LONG_WAIT_NS ? MIN(long_waits + 1, LONG_WAITS) : 0;
    atomic_store_explicit(&spinner->long_waits, long_waits, memory_order_relaxed);
}
