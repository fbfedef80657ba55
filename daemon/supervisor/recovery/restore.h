/*
 * Gives a worker's new process what the last one had: first slabs and modules, then contexts, and
 * last their queues, once it is known whether all of a context's memory came back.
 */
#pragma once

#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker.h"

/* Sends everything that the worker holds to its process, which has just been launched. */
void restore_worker(struct worker *worker);

/* Sends one context and its queues to a process that has the context's slabs and modules. */
void restore_context(struct context *context);
