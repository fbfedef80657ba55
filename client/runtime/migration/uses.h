/*
 * A list of uses remembers the last job of each queue that does a certain thing, such as writing a
 * certain block. The migration lock is held in all of these functions.
 */
#pragma once

#include "client/runtime/migration/migration.h"

/* Adds a job that is about to be submitted. False if malloc fails. */
bool uses_add(struct list *uses, struct migration_job *job);

/* Gives the job's event, or zeros, to each list that the job was added to. */
void uses_end_submission(struct migration_job *job, xpud_event event);

/* Whether any of the jobs has yet to end. It does not wait. */
bool uses_are_pending(struct list *uses);

/* Drops the job of `queue`, or all jobs if that is NULL. */
void uses_forget(struct list *uses, const xpud_queue *queue);
