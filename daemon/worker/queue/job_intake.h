/* Turns a client's packed job into one that a backend takes: decodes it, and checks it. */
#pragma once

#include "daemon/worker/queue/context.h"

/* Ends the messages that were decoded so far. */
void intake_reset(void);

/* Whether a job of any size can still be decoded before the next reset. */
bool intake_has_room(void);

/* NULL if it is damaged. */
const Xpud__Job *intake_decode(const uint8_t *packed, size_t size);

/*
 * Checks any job but a step, and describes it in `entry` whether or not it passes. `plan` gets a
 * launch's. A replay's recording is left to the caller.
 */
bool intake_check(const struct context *context, const Xpud__Job *message, struct backend_job *job,
                  struct launch_plan *plan, struct journal_entry *entry, struct failure *failure);

/* Whether a checked launch, copy or fill has anything to do. */
bool intake_needs_device(const struct journal_entry *entry);
