/*
 * xpud_context: a program's use of one device. It joins the daemon's side of the context to an
 * allocator, and its queues, modules and recordings each hold a reference to it.
 */
#pragma once

#include "client/lib/connection/connection.h"
#include "client/lib/connection/remote_context.h"
#include "client/lib/memory/allocator.h"
#include "client/lib/queue/staging_area.h"

struct xpud_context {
    atomic_size_t refs; /* the program's, and one for each handle that belongs to it */
    xpud_connection *connection;
    struct remote_context remote;
    struct block_allocator allocator;
    struct spare_staging spare_staging;
    bool no_pinned;      /* $XPUD_NO_PINNED was set when the context was opened */
    size_t copy_threads; /* how many threads share a large copy with plain memory */
};
