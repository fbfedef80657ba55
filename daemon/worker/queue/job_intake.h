/*
 * Turns a client's packed job into one that a backend takes: decodes it, and checks it. Messages
 * are decoded into one static arena, so that a job costs no allocation.
 */
#pragma once

#include "daemon/ipc/journal.h"
#include "daemon/worker/resources/grants.h"

/* Empties the arena, which frees every message that was decoded so far. */
void intake_reset(void);

/* Whether a job of any size can still be decoded before the next reset. */
bool intake_has_room(void);

/* Returns NULL if the packed job is damaged. */
const Xpud__Job *intake_decode(const uint8_t *packed, size_t size);

/*
 * Checks any job but a step, and fills in `job`, and for a launch `plan`. A NULL message is refused
 * as damaged. The job is described in `entry` whether or not it passes. Finding and checking a
 * replay's recording, or a job's counter, is left to the caller.
 */
bool intake_check(const struct grants *grants, const Xpud__Job *message, struct backend_job *job,
                  struct launch_plan *plan, struct journal_entry *entry, struct failure *failure);

/* Whether a checked launch, copy or fill has anything to do. */
bool intake_needs_device(const struct journal_entry *entry);
