#include "daemon/cpu_driver/ticks.h"

#include "daemon/cpu_driver/base/knobs.h"
#include "proto/base/util.h"

static uint64_t started_ns;

void ticks_start(void)
{
    started_ns = monotonic_ns();
}

uint64_t ticks_at(uint64_t monotonic)
{
    uint64_t ns = monotonic - started_ns;
    uint64_t ticks = ns / NS_PER_S * knobs.timer_hz + ns % NS_PER_S * knobs.timer_hz / NS_PER_S;
    return (knobs.tick_offset + ticks) & (UINT64_MAX >> (64 - knobs.timestamp_bits));
}
