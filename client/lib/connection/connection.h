/*
 * xpud_connection: the control socket to the daemon, and the devices that it listed on connecting.
 */
#pragma once

#include <stdatomic.h>

#include "client/lib/connection/device.h"
#include "client/link/link.h"

struct xpud_connection {
    atomic_size_t refs; /* the program's, and one for each context */
    struct link *link;
    Xpud__Reply *device_reply; /* owns the memory that `devices` point into */
    struct listed_device *devices;
    uint32_t device_count;
};

/*
 * Whether this process inherited the connection by fork(). Closing a handle must then do nothing.
 */
bool connection_is_inherited(const xpud_connection *connection);

/* Returns the device of that index, or fails with NULL if there is none. */
const struct listed_device *connection_get_device(const xpud_connection *connection, uint32_t index,
                                                  struct failure *failure);
