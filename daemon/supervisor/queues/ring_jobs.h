/* Reading the jobs in a queue's ring, which a client has written and nobody has checked. */
#pragma once

#include "daemon/ipc/journal.h"
#include "proto/transport/queue_memory.h"

/* Receives each job of a ring, or NULL for a damaged one. Returning false ends the walk. */
typedef bool job_visitor_fn(void *data, const Xpud__Job *job);

/*
 * Visits a ring's jobs from `*cursor` on, and skips the steps of recordings. Each record takes one
 * from `*allowance`, and the walk ends when that is used up.
 */
void ring_jobs_walk(struct queue_ring *memory, uint64_t *cursor, int *allowance,
                    job_visitor_fn *visit, void *data);

/* Counts the jobs from `*cursor` on, and moves the cursor past them. It decodes none. */
uint64_t ring_jobs_count(struct queue_ring *memory, uint64_t *cursor);

/* Returns an entry with what the job itself says. Accepts NULL. */
struct journal_entry ring_jobs_describe(const Xpud__Job *job);
