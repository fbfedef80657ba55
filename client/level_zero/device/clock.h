/*
 * The clock of every timestamp that the driver gives: a tick is a nanosecond. libxpud gives Unix
 * times, which are too large for the doubles in which programs scale them, so ticks count from the
 * full hour before the machine's start.
 */
#pragma once

#include <stdint.h>

/* Less than 64, because programs make a mask by shifting. */
#define CLOCK_VALID_BITS 63

uint64_t clock_ticks_from_unix_ns(int64_t time_ns);
uint64_t clock_ticks_now(void);

/* The host's clock is CLOCK_MONOTONIC_RAW, as in Intel's driver. DPC++ relies on that. */
uint64_t clock_host_ns(void);

/* Gives what must be added to a tick to get the host's time. The two clocks drift apart slowly. */
uint64_t clock_ticks_to_host_offset(void);
