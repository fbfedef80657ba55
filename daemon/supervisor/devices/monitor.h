/*
 * Keeps each device's readings fresh, through one long-lived monitor process for each driver that
 * gave a device. A device has readings only while its monitor answers.
 */
#pragma once

#include "daemon/supervisor/base/services.h"
#include "daemon/supervisor/devices/device.h"

#define MONITOR_PROGRAM "libexec/xpud/xpud-monitor"

/* The caller fills in all but `monitors`, which starts zeroed. */
struct monitor_set {
    struct services *services;
    struct device_table *devices;
    const size_t *client_count; /* while this is 0, costly samples are taken less often */
    struct monitor *monitors[DRIVER_COUNT];
};

/* Starts the monitors, once the devices are known. One that cannot start is tried again later. */
void monitor_start_all(struct monitor_set *set);

void monitor_stop_all(struct monitor_set *set);
