/* The processes that use a device without xpud, as the device's driver last listed them. */
#pragma once

#include <stdio.h>

#include "daemon/supervisor/report/viewer.h"

/* The most rows that other_processes_describe can fill now. */
size_t other_processes_count(const struct model *model);

/* Fills `rows` with those that the viewer may see, and returns how many. They borrow their texts.
 */
size_t other_processes_describe(struct model *model, const struct viewer *viewer,
                                Xpud__DeviceProcess **rows);

/* Lists the devices whose processes cannot be told apart, and returns how many there are. */
size_t other_processes_list_unidentified(const struct model *model, uint32_t devices[MAX_DEVICES]);

/* Writes, for each device whose driver lists processes, the sums of those that the viewer may see.
 */
void other_processes_write_metrics(FILE *out, struct model *model, const struct viewer *viewer);
