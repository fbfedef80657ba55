/* The hw_ metrics: each device's last readings, under Intel XPU Manager's names. */
#pragma once

#include <stdio.h>

#include "daemon/supervisor/model/model.h"

void sensor_metrics_write(FILE *out, const struct model *model);
