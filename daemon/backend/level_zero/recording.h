/*
 * A recording's steps, and the tapes that hold them. For the queue thread only.
 *
 * A replay that finds every tape in flight gets another, written from the steps that are kept here.
 * Past a few of those, its steps go to the queue's immediate list instead.
 */
#pragma once

#include "daemon/backend/level_zero/tape.h"

struct backend_recording *recording_new(struct player *player, struct failure *failure);
bool recording_add(struct backend_recording *recording, const struct backend_job *job,
                   struct failure *failure);

/* Whether one of its steps may call printf. */
bool recording_prints(const struct backend_recording *recording);

/* It is open until recording_unref, and each replay in flight holds a reference too. */
void recording_ref(struct backend_recording *recording);
void recording_unref(struct backend_recording *recording);

/* A finished tape that is not in flight, or NULL if there is none to be had. */
struct tape *recording_find_tape(struct backend_recording *recording, struct failure *failure);

/* Adds every step to the chain. `gate` may be NULL. */
bool recording_write(struct backend_recording *recording, struct chain *chain,
                     struct start_gate *gate, struct failure *failure);
