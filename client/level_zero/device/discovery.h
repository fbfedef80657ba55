/* Finding the daemon's devices, and the connection that new contexts share. */
#pragma once

#include "client/level_zero/device/device.h"

struct device_list {
    xpud_connection *connection; /* owns the devices' `info`, and is never closed */
    uint32_t count;
    struct _ze_device_handle_t devices[]; /* the default first */
};

/*
 * Returns the devices, which never change once they are found. Without a daemon or a device it
 * returns NULL and keeps the reason, and the next call tries again.
 */
struct device_list *discovery_get_devices(void);

typedef xpud_status discovery_request_fn(xpud_connection *connection, uint32_t index, void *data);

/*
 * Calls `request` with a connection and the device's index there. If the daemon has restarted, this
 * is a forked child, or the connection has no room for another context, it connects anew and calls
 * it again.
 */
xpud_status discovery_ask(ze_device_handle_t device, discovery_request_fn *request, void *data);

/* Asks the daemon for the device's free memory and readings. */
ze_result_t discovery_get_usage(ze_device_handle_t device, xpud_device_usage *usage);
