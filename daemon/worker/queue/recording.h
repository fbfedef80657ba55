/*
 * A queue's recordings. Their steps are kept as the client packed them, and checked when the
 * backend's form is made from them: at the first replay, and again whenever the context has lost a
 * slab or a module since.
 */
#pragma once

#include "daemon/worker/queue/context.h"
#include "daemon/worker/queue/step_log.h"

struct queue;

struct recordings {
    struct recording *all[LIMIT_QUEUE_RECORDINGS];
    struct step_log log;
    uint64_t compact_at_bytes; /* the size of the log at which it is written anew */
    struct failure failure;    /* for the next replay, if a step could not be kept; else OK */
};

/* Gives a queue the recordings that it had in earlier workers. Owns `fd`, which is the queue's
 * file. */
bool recordings_restore(struct queue *queue, int fd, struct failure *failure);

/* `packed` is the Job that `step` was decoded from, which the queue has just taken. */
void recordings_set_step(struct queue *queue, const Xpud__Step *step, const uint8_t *packed,
                         size_t size);

/* Puts the steps that were set where the next worker finds them. It comes before their replay. */
void recordings_commit(struct queue *queue);

/* Brings the backend's form up to date; it is NULL if no step has work. Calls intake_reset. */
bool recordings_prepare(struct queue *queue, uint32_t number, struct backend_recording **built,
                        struct failure *failure);

/* For one whose backend's form is up to date: whether a step may call printf. */
bool recordings_may_print(const struct queue *queue, uint32_t number);

/* Closes the backend's forms. */
void recordings_unbuild(struct queue *queue);

void recordings_free(struct queue *queue);
