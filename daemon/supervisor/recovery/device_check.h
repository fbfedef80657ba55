/*
 * Finds out whether a device still works after it has lost a worker, with no client's help: one
 * such worker of each device is on trial, and is started again until any worker has opened it.
 */
#pragma once

#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/workers/worker.h"
#include "daemon/supervisor/workers/worker_table.h"

/* For a worker whose process is being ended because a driver call hung. */
void trial_note_hang(struct worker *worker);

/* For a worker whose process has ended badly. The watchdog must then be running. */
void trial_begin(struct worker *worker);

/* A worker has opened the device. */
void trial_end(struct worker_table *table, struct device *device);

/* Whether a worker has hung, and none has opened the device since. */
bool trial_follows_hang(const struct worker_table *table, const struct device *device);

/*
 * Whether this worker checks the device and needs a process for that. If another worker has shown
 * meanwhile that the device runs work, the check ends instead.
 */
bool device_check_needs_start(struct worker *worker);

/* Marks the device as failed, unless another worker shows that it is not. */
void trial_note_failed_start(struct worker *worker, const char *problem);
