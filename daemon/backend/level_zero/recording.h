/*
 * A recording's steps, and the regular command lists that hold them. For the queue thread only.
 *
 * A list cannot run twice at once. So a replay that finds every list in flight gets another,
 * written from the steps that are kept here. Once a recording has four, such a replay's steps go to
 * the queue's immediate list instead.
 */
#pragma once

#include "daemon/backend/level_zero/regular_list.h"

struct level_zero_recording;

struct level_zero_recording *
level_zero_recording_new(struct level_zero_command_queue *command_queue, struct failure *failure);
bool level_zero_recording_add(struct level_zero_recording *recording, const struct backend_job *job,
                              struct failure *failure);

/* Whether one of the recording's steps may call printf. */
bool level_zero_recording_prints(const struct level_zero_recording *recording);

/* A new recording has one reference, which closing it drops. Each replay in flight has another. */
void level_zero_recording_ref(struct level_zero_recording *recording);
void level_zero_recording_unref(struct level_zero_recording *recording);

/* Returns a list with all the steps that is not in flight, writing one if need be; or NULL. */
struct regular_list *level_zero_recording_find_list(struct level_zero_recording *recording,
                                                    struct failure *failure);

/* Adds every step to the chain. `gate` may be NULL. */
bool level_zero_recording_write(struct level_zero_recording *recording, struct job_chain *chain,
                                struct start_gate *gate, struct failure *failure);
