/*
 * Checks each entry of a worker's journal (daemon/ipc/journal.h), and turns it into history and
 * counters.
 */
#pragma once

#include "daemon/ipc/journal.h"
#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker.h"
#include "daemon/supervisor/workers/worker_table.h"

/* Creates the journal for a new process, and returns its memfd or -1. */
int journal_reader_open(struct worker_journal *journal, struct failure *failure);

/* Closes the journal of a process that has ended. */
void journal_reader_close(struct worker *worker);

void journal_reader_read(struct worker *worker);

/* Records a job of one of the worker's contexts. */
void journal_reader_record(struct worker *worker, struct journal_entry *entry);

/* Counts a time in which a job of the context ran as busy. A time that is given twice counts once.
 */
void journal_reader_count_busy(struct context *context, int64_t started_ns, uint64_t duration_ns);

/* Reads every journal, so that each job that a client has seen end is in the store and counters. */
void journal_reader_read_all(struct worker_table *table);
