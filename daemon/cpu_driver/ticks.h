/* The device's timer: CLOCK_MONOTONIC, at the rate and width that the device reports. */
#pragma once

#include <stdint.h>

/* The timer reads XPUD_CPU_TICK_OFFSET now. */
void ticks_start(void);

uint64_t ticks_at(uint64_t monotonic);
