/* Keeping the device busy, so that other jobs are submitted and cannot begin. */
#pragma once

#include "tests/harness/session.h"

/* Like hold_start, with a kernel that leaves no room on the device for another. */
struct held_kernel hold_whole_device(const struct session *session, xpud_queue *queue);

/*
 * counter_new returns a zeroed word of shared memory, and counter_increment launches a kernel that
 * adds 1 to it.
 */
struct held_kernel hold_device_except(const struct session *session, xpud_queue *queue,
                                      uint32_t taken_units);

/* A word of shared memory that is 0, and a launch that adds 1 to it. */
uint32_t *counter_new(const struct session *session);
xpud_event counter_increment(const struct session *session, xpud_queue *queue, uint32_t *counter);

/* How many of the shared daemon's latest 10,000 jobs are of this kernel, and have this status. */
size_t count_recorded(const char *kernel, const char *status);

double count_restarts(void);

/* Sends SIGSTOP, and returns once the process has stopped. */
void suspend_process(int pid);
