#include "client/level_zero/device/clock.h"

#include "proto/base/util.h"

static uint64_t first_tick_unix_ns;

__attribute__((constructor)) static void find_first_tick(void)
{
    first_tick_unix_ns = unix_ns() - monotonic_ns();
}

uint64_t clock_ticks_from_unix_ns(int64_t time_ns)
{
    return ((uint64_t)time_ns - first_tick_unix_ns) & ((1ULL << CLOCK_VALID_BITS) - 1);
}

uint64_t clock_ticks_now(void)
{
    return clock_ticks_from_unix_ns((int64_t)unix_ns());
}
