/* The daemon's counters: a meter for each tenant and device, and refusals. They belong to the loop.
 */
#pragma once

#include "daemon/telemetry/meter.h"

/* Past this many meters, the new ones of a device share one label, and so one set of series. */
#define JOB_COUNTERS_NAMED_METERS 256
#define JOB_COUNTERS_OTHER_TENANT "(other)"

enum refused {
    REFUSED_REQUEST,
    REFUSED_CONNECTION,
    REFUSED_COUNT,
};

struct job_counters;

/* NULL when out of memory. */
struct job_counters *job_counters_new(void);
void job_counters_free(struct job_counters *counters);

/* The meter lasts as long as the counters, and borrows `tenant`. NULL when out of memory. */
struct meter *job_counters_add_meter(struct job_counters *counters, uint32_t device,
                                     const char *tenant);

void job_counters_add_refusal(struct job_counters *counters, enum refused what, Xpud__Code reason);

void job_counters_write(struct job_counters *counters, FILE *out);
