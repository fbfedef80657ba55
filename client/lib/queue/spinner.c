#include "client/lib/queue/spinner.h"

#define SPIN_NS (200 * NS_PER_US)

/* After this many waits in a row that each took over LONG_WAIT_NS, a wait does not spin first. */
#define LONG_WAITS 4
#define LONG_WAIT_NS (2 * SPIN_NS)

bool spinner_keeps_spinning(const struct spinner *spinner, uint64_t since_ns, uint64_t deadline_ns)
{
    uint64_t now_ns = monotonic_ns();
    if (spinner->cores == CORES_SCARCE || now_ns >= MIN(since_ns + SPIN_NS, deadline_ns) ||
        atomic_load_explicit(&spinner->long_waits, memory_order_relaxed) >= LONG_WAITS)
        return false;
    if (spinner->cores != CORES_SPARE || now_ns >= since_ns + SPIN_TIGHT_NS)
        sched_yield(); /* the worker, or the job itself, may need this core */
    return true;
}

void spinner_learn(struct spinner *spinner, uint64_t since_ns)
{
    unsigned long_waits = atomic_load_explicit(&spinner->long_waits, memory_order_relaxed);
    long_waits = monotonic_ns() - since_ns > LONG_WAIT_NS ? MIN(long_waits + 1, LONG_WAITS) : 0;
    atomic_store_explicit(&spinner->long_waits, long_waits, memory_order_relaxed);
}
