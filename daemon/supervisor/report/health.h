/* Whether all is well, for `xpuctl status`, the service manager, the metrics and /healthz. */
#pragma once

#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/model/model.h"
#include "daemon/supervisor/report/viewer.h"
#include "daemon/supervisor/tenants/share.h"

/* The sentences point into this struct and the model, and last until the loop's next turn. */
struct health {
    size_t problem_count;
    char *problems[MAX_DEVICES + 6];
    size_t fault_count; /* recent faults, which the daemon has recovered from */
    char *faults[32];
    struct store_stats history;
    char devices[MAX_DEVICES][80];
    char cache[512]; /* why a tenant's cache cannot be written; empty if all can */
};

/* Fills `health` with what `viewer` may see. A NULL viewer sees everything. */
void health_check(struct model *model, const struct viewer *viewer, struct health *health);

bool health_device_can_run(const struct model *model, const struct device *device);
bool health_has_recent_fault(const struct model *model, const struct share *share);
