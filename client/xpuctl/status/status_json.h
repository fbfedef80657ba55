/* The daemon's status as JSON. */
#pragma once

#include "client/xpuctl/output/json.h"

json_t *status_json(const Xpud__Status *status, const char *socket_path);
