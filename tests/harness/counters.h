/* Counter sets, and queues that wait for them. Each function fails the test on an error. */
#pragma once

#include "tests/harness/session.h"

xpud_counters *session_open_counters(const struct session *session, uint32_t count);
xpud_event submit_signal(xpud_queue *queue, xpud_counters *set, uint32_t index, uint64_t value);
xpud_event submit_wait(xpud_queue *queue, xpud_counters *set, uint32_t index, uint64_t value);

/*
 * Returns once the worker has seen the session's jobs and has stopped polling, so that each queue
 * is idle or parked. The test's timeout ends the wait for a worker that never rests.
 */
void wait_until_worker_sleeps(const struct session *session, const struct daemon *daemon);
