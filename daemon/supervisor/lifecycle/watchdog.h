/*
 * Once a second, while there are workers: replaces those that hang, ends those that nobody needs,
 * starts those that are on trial or have queues waiting, and empties those that are retiring.
 */
#pragma once

#include "daemon/supervisor/workers/worker.h"

void watchdog_start(struct server *server);

/* Brings its next round forward, if need be. */
void watchdog_run_within(struct server *server, uint64_t delay_ms);

/* Stops the worker's process if it has no context and has been kept warm long enough. */
void watchdog_stop_if_unused(struct worker *worker);

/* The same after so long. True if it did. */
bool watchdog_stop_if_unused_for(struct worker *worker, uint64_t unused_ms);
