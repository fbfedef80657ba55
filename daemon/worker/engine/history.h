/* Notes when jobs ran, and passes them to the supervisor for the history. */
#pragma once

#include "daemon/worker/queue/queue.h"

/* Converts a backend's times to Unix time. */
struct job_times history_convert_times(const struct backend_times *times);

void history_set_times(struct journal_entry *entry, struct job_times times);

/* Moves the entries of jobs that have ended to the journal. */
void history_write(struct queue_set *set, struct journal_entry *const *entries, size_t count);
