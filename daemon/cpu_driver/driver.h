/* zeInit, and the one driver handle. */
#pragma once

#include "daemon/cpu_driver/api.h"

void driver_fill_global_table(ze_global_dditable_t *table);
void driver_fill_table(ze_driver_dditable_t *table);
