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
