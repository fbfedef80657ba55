/* A driver context for one device, and the command lists and events that are made in it. */
#pragma once

#include "daemon/backend/level_zero/discovery.h"

/* The driverVersion of Intel's releases 22.43 and 23.52: 1.3.24595 and 1.3.28202. */
#define INTEL_WITH_HOST_POINTERS (0x01030000 + 24595)
#define INTEL_WITH_IMMEDIATE_PRIORITY (0x01030000 + 28202)

/* One group of a device's command queues. */
struct level_zero_engine {
    uint32_t ordinal;
    size_t max_pattern_bytes;
};

/* A context does not change after level_zero_context_init, so any thread may use it. */
struct level_zero_context {
    const struct found_device *device;
    ze_context_handle_t handle;
    struct level_zero_engine compute; /* runs kernels, and jobs' copies and fills */
    /* A copy engine, which kernels do not hold up; the same as `compute` if the device has none. */
    struct level_zero_engine copy;
    /*
     * Intel's compiler turns kernels that use double, which this GPU lacks, into stubs that do not
     * launch.
     */
    bool drops_double_kernels;
    bool takes_offsets;
    bool has_range_extension;
};

bool level_zero_context_init(struct level_zero_context *context, const struct found_device *device,
                             struct failure *failure);
void level_zero_context_fini(struct level_zero_context *context);

/* Whether the device is a GPU whose driver is Intel's, of that version or a later one. */
bool level_zero_context_has_intel_release(const struct level_zero_context *context,
                                          uint32_t driver_version);

ze_command_queue_priority_t level_zero_context_priority(const struct level_zero_context *context,
                                                        Xpud__Priority priority);

/* Creates an immediate command list, whose commands start as they are appended. */
ze_command_list_handle_t level_zero_context_new_immediate_list(
    const struct level_zero_context *context, const struct level_zero_engine *engine,
    ze_command_queue_priority_t priority, struct failure *failure);

/* Create a regular command list, and a command queue to execute it, on the compute engine. */
ze_command_list_handle_t
level_zero_context_new_regular_list(const struct level_zero_context *context,
                                    struct failure *failure);
ze_command_queue_handle_t level_zero_context_new_queue(const struct level_zero_context *context,
                                                       ze_command_queue_priority_t priority,
                                                       struct failure *failure);

/* Creates a pool of events that the host can read, and that carry timestamps. */
ze_event_pool_handle_t level_zero_context_new_event_pool(const struct level_zero_context *context,
                                                         uint32_t count, struct failure *failure);

/* Creates an event. Once it is signalled, what its command wrote is visible to the host. */
ze_event_handle_t level_zero_context_new_event(ze_event_pool_handle_t pool, uint32_t index,
                                               struct failure *failure);
