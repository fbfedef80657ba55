/*
 * Moves contexts out of a worker that is retiring (daemon/worker/engine/retirement.h), so that
 * their jobs need not wait for its end. Each round asks the worker to release every context that
 * can move, and gives those that it does release to a new worker. Whoever is left goes on after the
 * restart.
 */
#pragma once

#include "daemon/supervisor/workers/worker.h"

/* Starts a round, if the worker is retiring and none is under way. */
void evacuation_continue(struct worker *worker);
