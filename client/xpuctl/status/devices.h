/* The list of devices, parts of which other commands show too. */
#pragma once

#include "client/xpuctl/base/command.h"
#include "client/xpuctl/output/json.h"
#include "client/xpuctl/output/terminal.h"

extern const struct cli_command devices_command;

/* Returns a device's properties; never NULL. */
const Xpud__DeviceProperties *device_properties(const Xpud__Device *device);

/* Returns the colour in which a device's state is shown. */
enum tone device_tone(const Xpud__Device *device);

json_t *devices_json(const Xpud__Status *status);
