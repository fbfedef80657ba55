/* A tenant's part of one device, over all its workers there. */
#pragma once

#include "daemon/supervisor/tenants/residence.h"
#include "daemon/supervisor/turns/arbiter.h"
#include "daemon/telemetry/meter.h"

struct share {
    struct meter *meter;          /* NULL until its first worker; the registry owns it */
    struct residence *residence;  /* NULL until its first worker */
    struct arbiter_tenant *turns; /* NULL until its first seat; see seats.h */
    bool reports_turns;           /* of two counterparts, only the first to get a seat does */
    uint64_t slab_bytes;          /* pooled ones too, which are given up when the quota is short */
    uint64_t device_bytes;        /* the part of them that is device memory */
    uint64_t closest_zones;       /* the least distance between zones that was logged, or 0 */
    uint64_t programs_busy_until_ns; /* see programs/counts.c */
    uint64_t last_fault_ms;
    char *last_fault;
    uint64_t last_success_ms; /* of a job that needed the device */
    uint64_t hang_ms[2];      /* when its last two workers that hung were given up, newest first */
};
