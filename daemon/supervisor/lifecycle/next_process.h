/*
 * A process that has been launched for a worker, and is not yet the worker's own. It opens the
 * device, and has nothing of any client's.
 *
 * A GPU's driver takes about as long to end a context as to create one, so the next process is
 * launched as soon as the last reports a failure. worker_process.c adopts it only when the last has
 * gone: a runaway kernel runs until then, and even a fault need not stop another stream's copy.
 */
#pragma once

#include "daemon/supervisor/workers/worker.h"

/* How a worker's reports are read. */
#define REPORT_FORMAT                                                           \
    {                                                                           \
        .type = &xpud__report__descriptor, .spill_limit = LIMIT_REPLY_BYTES / 4 \
    }

/* Fills `worker->next`. */
bool next_process_launch(struct worker *worker, struct failure *failure);

/*
 * Launches one beside the worker's dying process, if a restart would follow at once. It may fail
 * for want of room on the device, which counts against neither the worker nor the device.
 */
void next_process_launch_early(struct worker *worker);

/* Kills the next process, if there is one. */
void next_process_discard(struct worker *worker);
