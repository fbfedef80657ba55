/*
 * An event pool. An ordinary one is a set of libxpud's counters, which another process opens by
 * name. A counter-based one, despite Level Zero's term, has no counters of its own: see event.h.
 */
#pragma once

#include "client/level_zero/base/ipc.h"
#include "client/level_zero/context/context.h"

struct _ze_event_pool_handle_t {
    struct handle handle;
    ze_context_handle_t context; /* a reference */
    ze_event_pool_flags_t flags;
    uint32_t count;
    xpud_counters *counters; /* NULL if the pool is counter-based */
    bool imported;
    char name[IPC_NAME_BYTES]; /* of the counters, if the pool is for IPC */
};

static inline bool event_pool_has_timestamps(ze_event_pool_handle_t pool)
{
    return pool->flags &
           (ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP);
}
