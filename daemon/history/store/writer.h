/*
 * The jobs that wait for the disk, and the thread that writes them. The loop fills one batch while
 * the thread writes the other. A batch that cannot be written stays, and is tried again.
 */
#pragma once

#include "daemon/history/reader/reader.h"
#include "daemon/history/store/store.h"

struct writer;

/* Everything that was added up to some moment. */
struct writer_mark {
    uint64_t jobs;
    uint64_t serial;
};

/* A file that cannot be opened or written is no failure here: it shows in the statistics. */
struct writer *writer_new(const char *folder, struct failure *failure);

/* Writes what is waiting, with one try. No other thread may be using it. Accepts NULL. */
void writer_free(struct writer *writer);

/* The next five are for the loop, and never wait for the disk. */
uint64_t writer_last_client(const struct writer *writer);
void writer_set_retention(struct writer *writer, const struct retention *retention);
void writer_add(struct writer *writer, const struct job_record *record);
void writer_get_stats(struct writer *writer, const struct tenant_key *tenant,
                      struct store_stats *stats);
struct writer_mark writer_flush(struct writer *writer);

/* True once the marked jobs are committed; false once a try begun after the mark has failed. */
bool writer_wait(struct writer *writer, struct writer_mark mark);

/*
 * Opens a read-only connection, and keeps the file from being replaced until writer_end_read,
 * which follows also on failure. If the reader met damage, the file is then set aside.
 */
bool writer_begin_read(struct writer *writer, struct history *history, struct failure *failure);
void writer_end_read(struct writer *writer, struct history *history);
