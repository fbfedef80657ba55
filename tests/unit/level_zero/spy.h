/*
 * Stands between the plug-in and the loader for a few calls: the test program exports them, so the
 * plug-in binds to these, and they pass on to the loader. It counts what no result shows, checks
 * how events are reused, and can make a driver behave like another release.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/backend/level_zero/api.h"

enum spy_init_drivers {
    SPY_INIT_DRIVERS_LOADER, /* whatever the installed loader does */
    SPY_INIT_DRIVERS_REFUSED,
    SPY_INIT_DRIVERS_WORKS,
};

struct spy {
    enum spy_init_drivers init_drivers;
    bool jobs_end_at_once; /* for a driver that executes nothing */
    bool repeats_uuids;
    bool hangs_like_22_43;    /* no event is signalled, and only a long wait reports the loss */
    bool lacks_host_flag;     /* ignores the flag that adopts a pointer */
    bool pools_host_memory;   /* as 25.40 does, unless the environment says otherwise */
    bool caches_host_memory;  /* on the same terms as pools_host_memory */
    bool ignores_environment; /* as a driver does that finds a file of settings */
    bool is_out_of_host_memory;
    bool misaligns_device_memory; /* by 64 KiB */
    bool poses_as_arc;            /* reports Intel's id and a SIMD width of 8 */
    bool lacks_copy_engine;
    uint32_t driver_version; /* 0 leaves the driver's own */
    bool lacks_extension_functions;
    bool has_no_clock;
    bool lacks_regular_lists;
    bool holds_fences;
    bool ignores_event_reuse;  /* turns off a check that takes each launch for a span */
    bool has_newer_properties; /* answers the extensions that the tests' drivers lack */

    unsigned init_calls;
    uint32_t init_drivers_flags;
    unsigned lists_created;
    ze_command_queue_priority_t list_priority; /* of the latest that was created */
    ze_command_queue_priority_t queue_priority;
    unsigned executions;
    unsigned queue_synchronizations;
    unsigned timestamp_queries;
    unsigned fence_queries;
    unsigned kernels_destroyed;
    unsigned launches;
    unsigned launches_that_waited;
    unsigned region_copies;
    unsigned fills;
    uint64_t filled_bytes;
    uint64_t largest_fill_bytes;
    uint64_t resident_bytes;
    ze_kernel_indirect_access_flags_t indirect_access;
    char build_flags[256];
};

extern struct spy spy;
