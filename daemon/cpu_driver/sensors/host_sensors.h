/*
 * The processor's sensors, from /proc and /sys. Each call looks afresh, so a source may come and
 * go. Each returns 0, or an errno value: ENOENT if the machine has no such source, and EINVAL if
 * its text makes no sense. Any thread may call these.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Both are summed over the processors. */
int host_read_activity(uint64_t *busy_us, uint64_t *elapsed_us);

int host_read_memory(uint64_t *available_bytes, uint64_t *total_bytes);

/* Of all packages. It does not wrap, as long as it is read once in each wrap of the hardware's. */
int host_read_energy(uint64_t *microjoules);

/* The hottest sensor, and the mean clock. */
int host_read_temperature(double *celsius);
int host_read_frequency(double *megahertz);

/* Of all memory controllers. */
int host_read_errors(bool correctable, uint64_t *count);
