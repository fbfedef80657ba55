#include "client/level_zero/device/clock.h"

#include "proto/base/util.h"

#define NS_PER_HOUR (3600 * NS_PER_S)
#define SLACK_NS (10 * NS_PER_US)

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

uint64_t clock_host_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC_RAW);
}

/* The offset is kept for as long as it fits, so that a tick always gives the same time. */
uint64_t clock_ticks_to_host_offset(void)
{
    static _Atomic uint64_t kept_ns;
    uint64_t before = clock_ticks_now();
    uint64_t host_ns = clock_host_ns();
    uint64_t after = clock_ticks_now();
    uint64_t offset_ns = kept_ns;
    uint64_t tick = host_ns - offset_ns;
    if (tick + SLACK_NS < before || tick > after + SLACK_NS)
        kept_ns = offset_ns = host_ns - before - (after - before) / 2;
    return offset_ns;
}
