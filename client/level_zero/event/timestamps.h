/* When the command that signalled an event started and ended. */
#pragma once

#include "client/level_zero/event/event.h"

/* Fails for an event whose pool has no timestamps. */
ze_result_t event_check_timestamps(ze_event_handle_t event);

/*
 * Gives the times of an event that has been signalled, and never waits. For a counter-based event
 * they are those of `signaller`, a command that it has stood for, which may be NULL.
 */
ze_kernel_timestamp_result_t event_timestamps(ze_event_handle_t event,
                                              struct runtime_event *signaller);

/* ze_event_query_kernel_timestamps_results_ext_properties_t, which only newer headers declare. */
struct timestamp_buffers {
    ze_base_properties_t base;
    ze_kernel_timestamp_result_t *ticks;   /* may be NULL */
    ze_kernel_timestamp_result_t *host_ns; /* may be NULL */
};

/* zeEventQueryKernelTimestampsExt: gives an event's times by the device's and the host's clock. */
ze_result_t event_query_both_clocks(ze_event_handle_t event, ze_device_handle_t device,
                                    uint32_t *count, struct timestamp_buffers *buffers);
