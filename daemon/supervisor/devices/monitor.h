/*
 * Keeps each device's readings fresh, through one long-lived monitor process for each driver that
 * gave a device. A device has readings only while its monitor answers.
 */
#pragma once

#include "daemon/supervisor/server.h"

#define MONITOR_PROGRAM "libexec/xpud/xpud-monitor"

/* Once the devices are known. A monitor that cannot start is tried again later. */
void monitor_start_all(struct server *server);

void monitor_stop_all(struct server *server);
