/* What every layer of the supervisor works with: the loop, the configuration and the outputs. */
#pragma once

#include <uv.h>

#include "daemon/config/config.h"
#include "daemon/history/store/store.h"
#include "daemon/supervisor/sandbox/sandbox.h"
#include "daemon/telemetry/registry.h"

struct services {
    uv_loop_t loop;
    struct config *config; /* a reload replaces it, so keep no pointer into it */
    const char *state_dir;
    struct sandbox *sandbox;   /* NULL if children run unconfined */
    char no_sandbox[512];      /* why `sandbox` is NULL */
    struct store *store;       /* the history of jobs; NULL once shutdown has closed it */
    struct registry *registry; /* the counters behind /metrics */
    uint64_t started_ns;       /* when the daemon started, on the monotonic clock */
    bool stopping;             /* shutdown has begun, so no new worker may start */
};

/* Closes a libuv handle that needs no callback. Harmless for one that is closed already. */
static inline void loop_handle_close(void *handle)
{
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}
