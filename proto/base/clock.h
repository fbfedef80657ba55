/* Converts between Unix time, which clients and the history get, and the monotonic clock. */
#pragma once

#include <stdint.h>

/*
 * Returns Unix time less the monotonic time. It stays the same until it no longer fits, as after
 * the Unix time has been set, so converted times keep their order and their intervals exactly.
 */
uint64_t clock_offset_ns(void);
