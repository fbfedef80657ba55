/* Counts ended jobs and their durations by device, tenant and kind. It belongs to the loop. */
#pragma once

#include <stdio.h>

#include "daemon/common/job_record.h"

/* Past this many pairs of device and tenant, new tenants of a device are counted together. */
#define JOB_COUNTERS_MAX_PAIRS 1024
#define JOB_COUNTERS_OTHER_TENANT "(other)"

struct job_counters;

/* NULL when out of memory. */
struct job_counters *job_counters_new(void);
void job_counters_free(struct job_counters *counters);

void job_counters_add(struct job_counters *counters, const struct job_record *record);

/* Writes the families xpud_jobs_total and xpud_job_duration_seconds. */
void job_counters_write(const struct job_counters *counters, FILE *out);
