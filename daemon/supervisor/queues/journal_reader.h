/* Turns a worker's journal (daemon/ipc/journal.h) into history and counters, checking each entry.
 */
#pragma once

#include "daemon/ipc/journal.h"
#include "daemon/supervisor/workers/worker.h"
#include "daemon/supervisor/workers/worker_table.h"

/* Returns the memfd for a new process, or -1. */
int journal_reader_open(struct worker *worker, struct failure *failure);

/* For a process that has ended. */
void journal_reader_close(struct worker *worker);

void journal_reader_read(struct worker *worker);

/* Records a job of one of the worker's contexts. */
void journal_reader_record(struct worker *worker, struct journal_entry *entry);

/* After this, every job that a client has seen end is in the store and the counters. */
void journal_reader_read_all(struct worker_table *table);
