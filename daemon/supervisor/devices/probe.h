/*
 * Finds the devices at start-up. Each driver is asked by a short-lived monitor process of its own,
 * a probe, so a driver that crashes or hangs costs only its own devices.
 */
#pragma once

#include "daemon/supervisor/base/services.h"
#include "daemon/supervisor/devices/device.h"

/* The caller fills in all but `probes`, which starts zeroed. */
struct probe_set {
    struct services *services;
    struct device_table *devices; /* receives what the probes find */
    void (*done)(void *owner);    /* runs once, when `devices` is complete */
    void *owner;
    struct probe *probes[DRIVER_COUNT];
};

/* Starts a probe for each driver that `use_driver` selects. */
bool probe_start_all(struct probe_set *set, const bool use_driver[DRIVER_COUNT],
                     struct failure *failure);

/* Ends the probes that still run. `done` is then not called. */
void probe_cancel_all(struct probe_set *set);
