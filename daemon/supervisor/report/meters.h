/* Refreshes the meters, which count each tenant's use of each device, before they are reported. */
#pragma once

#include "daemon/supervisor/model/model.h"

/* Counts the jobs that have ended since the journals were last read, and recomputes the gauges. */
void meters_update(struct model *model);
