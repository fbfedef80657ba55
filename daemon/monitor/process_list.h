/* Turns a driver's list of a device's processes into a part of a sample, and says whose they are.
 */
#pragma once

#include "daemon/backend/processes.h"
#include "daemon/ipc/worker.pb-c.h"

/* Fills in the fields about processes of a sample that has none. If memory runs out it has none. */
void process_list_fill(Xpud__DeviceSample *sample, const struct driver_processes *processes);

/* Frees what process_list_fill has added. */
void process_list_clear(Xpud__DeviceSample *sample);
