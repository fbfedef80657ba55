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

struct engine;

struct _ze_event_handle_t {
    struct handle handle;
    ze_event_pool_handle_t pool; /* a reference */
    uint32_t index;
    ze_event_scope_flags_t signal_scope;
    ze_event_scope_flags_t wait_scope;
    struct latest_command signaller;     /* of a counter-based event */
    struct latest_command joint_barrier; /* see queue/joint_barrier.h */
    /* Where its last signal was enqueued, until the host resets it. This is only compared. */
    const struct engine *_Atomic signalling_engine;
    atomic_bool commands_reset_it;
    /*
     * The tick at which the signalling command began, if the host noted that. It is 0 for a command
     * of one job, which the device times.
     */
    _Atomic uint64_t noted_start;
};

static inline bool event_is_counter_based(ze_event_handle_t event)
{
    return !event->pool->counters;
}

static inline struct runtime_counter event_counter(ze_event_handle_t event, bool signalled)
{
    return (struct runtime_counter){event->pool->counters, event->index, signalled};
}

/* Fails for a counter-based event. */
ze_result_t event_check_ordinary(ze_event_handle_t event);
