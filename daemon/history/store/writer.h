/*
 * The jobs that wait for the disk, and the thread that writes them. The supervisor's loop fills one
 * batch while the thread writes the other. A batch that cannot be written is kept, and tried again.
 */
#pragma once

#include "daemon/history/reader/reader.h"
#include "daemon/history/store/store.h"

struct store_writer;

/* Stands for all the jobs that were added before a writer_flush, so that they can be waited for. */
struct writer_mark {
    uint64_t jobs;
    uint64_t serial;
};

/*
 * Starts the writer. A file that cannot be opened or written does not fail this call, but shows in
 * the statistics.
 */
struct store_writer *writer_new(const char *folder, struct failure *failure);

/*
 * Tries once to write the waiting jobs, and frees the writer, which no other thread may be using.
 * Accepts NULL.
 */
void writer_free(struct store_writer *writer);

/* The supervisor's loop calls the functions from here to writer_flush. None waits for the disk. */
uint64_t writer_last_client(const struct store_writer *writer);
void writer_set_retention(struct store_writer *writer, const struct retention *retention);
void writer_add(struct store_writer *writer, const struct job_record *record);
void writer_get_stats(struct store_writer *writer, const struct tenant_key *tenant,
                      struct store_stats *stats);

/* Asks for the jobs added so far to be written at once, and returns a mark for writer_wait. */
struct writer_mark writer_flush(struct store_writer *writer);

/*
 * Waits until the marked jobs are committed, and returns true. Returns false once a write that
 * began after the mark has failed.
 */
bool writer_wait(struct store_writer *writer, struct writer_mark mark);

/*
 * Opens a read-only connection, and keeps the file from being replaced until writer_end_read. Call
 * that even on failure. If the query found damage, writer_end_read has the writer rename the file.
 */
bool writer_begin_read(struct store_writer *writer, struct history *history,
                       struct failure *failure);
void writer_end_read(struct store_writer *writer, struct history *history);
