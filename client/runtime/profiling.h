/* Works out when a profiled event started and ended, from libxpud's times for its job. */
#pragma once

#include "client/runtime/queue.h"

/*
 * Sets the start and end in event->times, for an event that has just succeeded. It never starts
 * before its dependencies, or its queue's earlier events, have ended. Only the queue's retire_lock
 * is held. `*offset_ns` starts as 0, and keeps clock_offset_ns for the events retired
 * together.
 */
void profiling_set_times(struct runtime_event *event, uint64_t *offset_ns);
