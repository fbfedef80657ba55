/*
 * Serves the host's touches. A signal handler may have little stack, and may have interrupted
 * malloc, so it only posts a request to this folder's one thread and sleeps until the answer.
 *
 * A touch waits for the jobs that were given an address in its block. It waits for no other kernel,
 * since that might be waiting for the host. While it waits, the handler returns and the access
 * faults again, so the thread still gets its signals, and other touches are served.
 */
#pragma once

#include "client/runtime/migration/block.h"

/* How long a thread sleeps before it looks again whether a block is free. */
#define BLOCK_POLL_NS (200 * NS_PER_US)

/* Starts catching touches, unless that has been done. The migration lock is not held. */
bool touch_start(void);
