#include "client/level_zero/device/clock.h"

#include "proto/base/util.h"

#define NS_PER_HOUR (3600 * NS_PER_S)

static uint64_t first_tick_unix_ns;

/* No two processes measure the same start, so this rounds it: they may share an event's times. */
__attribute__((constructor)) static void find_first_tick(void)
{
    uint64_t start_ns = unix_ns() - monotonic_ns();
    first_tick_unix_ns = start_ns - start_ns % NS_PER_HOUR;
}

uint64_t clock_ticks_from_unix_ns(int64_t time_ns)
{
    return ((uint64_t)time_ns - first_tick_unix_ns) & ((1ULL << CLOCK_VALID_BITS) - 1);
}

uint64_t clock_ticks_now(void)
{
    return clock_ticks_from_unix_ns((int64_t)unix_ns());
}
