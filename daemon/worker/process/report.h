/*
 * What the worker tells the supervisor: answers to commands, and why the process exits.
 *
 * The supervisor holds the truth about contexts, slabs and modules, and can rebuild them in a new
 * worker. So a worker does not try to recover: on any fault it says why and exits.
 */
#pragma once

#include <stdnoreturn.h>

#include "daemon/ipc/channel.h"
#include "daemon/ipc/worker.pb-c.h"

/* Sends a report, with a descriptor unless `fd` is -1. */
void report_send(struct channel *supervisor, const Xpud__Report *report, int fd);

/* Answers the command `id`, unless that is 0. `failure` is NULL for success. */
void report_answer(struct channel *supervisor, uint64_t id, const struct failure *failure);

/*
 * Answers a command with a failure. If memory ran out for a command that restores an earlier
 * worker's state, or that wants no answer, the worker exits instead: the next one may do better,
 * whereas a refusal would leave a context broken for good.
 */
void report_refusal(struct channel *supervisor, const Xpud__Command *command,
                    const struct failure *failure);

/* ---- Exiting. Any thread may call these. ---- */

/* Tells the supervisor why the worker ends, and exits without touching the driver again. */
noreturn void worker_abort(const struct failure *why);

/* Exits as worker_abort does, because a driver call has not returned within the timeout. */
noreturn void worker_abort_hung(uint64_t timeout_ns);

/* Calls worker_abort if the failure means that the device is lost. */
void worker_abort_if_lost(const struct failure *failure);
