/*
 * The steps of a queue's recordings, as a log in the queue's memfd, from which the next worker
 * rebuilds them. The file has two halves. Steps are appended to one; when that has grown far beyond
 * the steps that still count, those are written to the other, which then takes over.
 *
 * One word of the queue's state says where the log ends, and so also in which half it lies.
 *
 * The next worker goes on at the queue's checkpoint, and repeats the replays that had not begun.
 * They must not see the steps that were sent after them. So each logged step notes its place in the
 * ring, and those beyond the checkpoint are dropped when the log is opened. The ring still has
 * them.
 */
#pragma once

#include "daemon/ipc/queue_state.h"
#include "proto/base/failure.h"

struct step_log {
    int fd;
    struct queue_state *state;
    uint64_t end;         /* with what has not been committed */
    uint64_t ring_cursor; /* where the last step that was appended ends in the ring */
};

/* Takes one logged step. Returns false if the step is damaged or cannot be kept. */
typedef bool step_log_reader_fn(void *data, const uint8_t *packed, size_t size,
                                struct failure *failure);

/* Owns `fd`, and hands each step that lies before the checkpoint to `reader`, oldest first. */
bool step_log_open(struct step_log *log, int fd, struct queue_state *state,
                   step_log_reader_fn *reader, void *data, struct failure *failure);
void step_log_close(struct step_log *log);

/* Adds a step to a buffer that all logs share. Commit it before appending to another log. */
void step_log_append(struct step_log *log, const uint8_t *packed, size_t size);

/* Writes the buffered steps to the file, where the next worker finds them. */
void step_log_commit(struct step_log *log);

uint64_t step_log_bytes(const struct step_log *log);

/* The steps that are appended from now on replace the whole log, once they are committed. */
void step_log_start_over(struct step_log *log);
