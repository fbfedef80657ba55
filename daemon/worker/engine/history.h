/* Notes when jobs run, and passes them to the supervisor for the history. */
#pragma once

#include "daemon/worker/queue/queue.h"

/* Converts a backend's times to Unix time. */
struct job_times history_convert_times(const struct backend_times *times);

void history_set_times(struct journal_entry *entry, struct job_times times);

/* Moves the entries of jobs that have ended to the journal. */
void history_write(struct queue_set *set, struct journal_entry *const *entries, size_t count);

/* ---- Jobs that the driver does not time to their end; see daemon/ipc/running_job.h ---- */

/* Brings the record of the queue's oldest span up to date. The queue must have one. */
void history_watch(struct worker_queue *queue, bool is_running, uint64_t now_ns);

/* Gives the entry of an untimed span the time in which it was seen running, if any. */
void history_set_watched_times(const struct worker_queue *queue, struct journal_entry *entry);

/*
 * Charges the job that is running, before the queue's jobs are given up. A replay's running step
 * gets its row now, with `status`.
 */
void history_charge_stopped_job(struct worker_queue *queue, Xpud__Code status);

/* Charges a job that was given up for the time that it then took to leave the device. */
void history_charge_overrun(struct worker_queue *queue);
