/*
 * The daemon's side of a context: what it takes to name the context in a request. Queues and the
 * allocator work with this alone, so neither depends on the xpud_context that owns them.
 */
#pragma once

#include "client/lib/connection/device.h"
#include "client/link/link.h"
#include "proto/transport/spin.h"

struct remote_context {
    struct link *link; /* borrowed from the connection, as `device` is */
    const struct listed_device *device;
    enum cores cores; /* whether the host has cores to spare for threads that spin */
    uint64_t id;      /* the daemon's handle; 0 if opening failed */
};

bool remote_context_open(struct remote_context *remote, struct link *link,
                         const struct listed_device *device, bool own_worker,
                         struct failure *failure);

/* The daemon frees all that the context holds. Accepts a context that failed to open. */
void remote_context_close(const struct remote_context *remote);
