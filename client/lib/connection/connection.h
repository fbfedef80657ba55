/* A connection: the link to the daemon, and its devices as they were when it was made. */
#pragma once

#include <stdatomic.h>

#include "client/lib/connection/device.h"
#include "client/link/link.h"

struct xpud_connection {
    atomic_size_t refs; /* the program's, and one for each context */
    struct link *link;
    Xpud__Reply *device_reply;
    struct device *devices;
    uint32_t device_count;
};

/* Whether this is a forked child, where closing a handle must do nothing at all. */
bool connection_is_inherited(const xpud_connection *connection);
