/*
 * An event. An ordinary one is a counter that is 0 or 1, which the host and queues set, reset and
 * wait for in any order.
 *
 * A counter-based one is never reset. It stands for the last submitted command that signals it,
 * and is signalled until there is one. A wait for it is a dependency on that command, whatever
 * becomes of the event afterwards.
 */
#pragma once

#include "client/level_zero/event/latest_command.h"
#include "client/level_zero/event/pool.h"

/* Values of an event's `start_ns` that are no times. */
#define EVENT_STARTS_WITH_JOB 0       /* the signalling command was the one job before the signal */
#define EVENT_STARTS_AT_END INT64_MAX /* it had no job */

struct _ze_event_handle_t {
    struct handle handle;
    ze_event_pool_handle_t pool; /* a reference */
    uint32_t index;
    ze_event_scope_flags_t signal_scope;
    ze_event_scope_flags_t wait_scope;
    struct latest_command signaller;     /* of a counter-based event */
    struct latest_command joint_barrier; /* see queue/joint_barrier.h */
    /* Of an ordinary event: the Unix time at which the command that signals it began. */
    _Atomic int64_t start_ns;
};

static inline bool event_is_counter_based(ze_event_handle_t event)
{
    return !event->pool->set.counters;
}

static inline struct runtime_counter event_counter(ze_event_handle_t event, bool signalled)
{
    return (struct runtime_counter){event->pool->set.counters, event->index, signalled};
}

/* Each fails with ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT for another kind of event. */
ze_result_t event_check_ordinary(ze_event_handle_t event);
ze_result_t event_check_timestamps(ze_event_handle_t event);

/* Gives the times of an event that has been signalled. It never waits. */
ze_kernel_timestamp_result_t event_timestamps(ze_event_handle_t event);
