/* A driver context for one device, and the command lists and events that are made in it. */
#pragma once

#include "daemon/backend/level_zero/discovery.h"

/* The driverVersion of Intel's releases 22.43 and 23.52: 1.3.24595 and 1.3.28202. */
#define INTEL_WITH_HOST_POINTERS (0x01030000 + 24595)
#define INTEL_WITH_IMMEDIATE_PRIORITY (0x01030000 + 28202)

/* One group of a device's command queues. */
struct engine {
    uint32_t ordinal;
    size_t max_pattern_bytes;
};

/* It does not change after context_init, so any thread may use it. */
struct context {
    const struct found_device *device;
    ze_context_handle_t handle;
    struct engine compute;     /* also copies and fills */
    struct engine copy;        /* one that kernels do not hold up; `compute` if there is none */
    bool drops_double_kernels; /* its compiler can leave them as stubs that do not launch */
    bool takes_offsets;
    bool has_range_extension;
};

bool context_init(struct context *context, const struct found_device *device,
                  struct failure *failure);
void context_fini(struct context *context);

/* Whether the driver is Intel's, of that version or a later one. */
bool context_has_intel_release(const struct context *context, uint32_t driver_version);

ze_command_queue_priority_t context_priority(const struct context *context,
                                             Xpud__Priority priority);

/* Immediate and asynchronous. */
ze_command_list_handle_t context_new_list(const struct context *context,
                                          const struct engine *engine,
                                          ze_command_queue_priority_t priority,
                                          struct failure *failure);

/* These two are for the compute engine. */
ze_command_list_handle_t context_new_regular_list(const struct context *context,
                                                  struct failure *failure);
ze_command_queue_handle_t context_new_queue(const struct context *context,
                                            ze_command_queue_priority_t priority,
                                            struct failure *failure);

/* Its events can be read by the host, and carry timestamps. */
ze_event_pool_handle_t context_new_event_pool(const struct context *context, uint32_t count,
                                              struct failure *failure);

/* Once it is signalled, what its command wrote is visible to the host. */
ze_event_handle_t context_new_event(ze_event_pool_handle_t pool, uint32_t index,
                                    struct failure *failure);
