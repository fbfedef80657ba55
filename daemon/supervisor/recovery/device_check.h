/*
 * Finds out whether a device still works after it has lost a worker, with no client's help. One
 * such worker of each device does the check: it is restarted until any worker has opened the
 * device.
 */
#pragma once

#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/workers/worker.h"
#include "daemon/supervisor/workers/worker_table.h"

/* Records that the worker's process is being ended because a driver call hung. */
void device_check_note_hang(struct worker *worker);

/* Starts a check after the worker's process has failed. The watchdog must then be running. */
void device_check_begin(struct worker *worker);

/* Ends the check, because a worker has opened the device. */
void device_check_end(struct worker_table *table, struct device *device);

/* Whether a worker has hung, and none has opened the device since. */
bool device_check_follows_hang(const struct worker_table *table, const struct device *device);

/*
 * Whether this worker checks the device and needs a process for that. If another worker has shown
 * meanwhile that the device runs work, the check ends instead.
 */
bool device_check_needs_start(struct worker *worker);

/* Marks the device as failed, unless another worker shows that it is not. */
void device_check_note_failed_start(struct worker *worker, const char *problem);
