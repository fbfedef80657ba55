/* Refreshes the meters, which count each tenant's use of each device, before they are reported. */
#pragma once

#include "daemon/supervisor/model/model.h"

/* Counts the jobs that have ended or are running, and recomputes the gauges and clients' loads. */
void meters_update(struct model *model);
