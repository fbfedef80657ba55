/* The list of devices, which `status` shows too. */
#pragma once

#include "client/xpuctl/json.h"

json_t *devices_json(const Xpud__Status *status);

/* The table, and then why each driver that gave no device did not. */
bool devices_print(const Xpud__Status *status, struct failure *failure);
