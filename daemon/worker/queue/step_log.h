/*
 * The steps of a queue's recordings, as a log in the queue's memfd, from which the next worker
 * rebuilds them. The file has two halves. Steps are appended to one; when that has grown far beyond
 * the steps that still count, those are written to the other, which then takes over.
 *
 * One word of the queue's state says where the log ends, and so also in which half it lies.
 */
#pragma once

#include "daemon/ipc/queue_state.h"
#include "proto/base/failure.h"

struct step_log {
    int fd;
    struct queue_state *state;
    uint64_t end;         /* with what has not been committed */
    uint64_t ring_cursor; /* the steps before this place in the ring are in the log */
};

/* False if the step is damaged or cannot be kept. */
typedef bool step_log_reader_fn(void *data, const uint8_t *packed, size_t size,
                                struct failure *failure);

/* Owns `fd`, and hands each step of the log to `reader`, the oldest first. */
bool step_log_open(struct step_log *log, int fd, struct queue_state *state,
                   step_log_reader_fn *reader, void *data, struct failure *failure);
void step_log_close(struct step_log *log);

/* Steps are buffered, for one log at a time, until step_log_commit. */
void step_log_append(struct step_log *log, const uint8_t *packed, size_t size);
void step_log_commit(struct step_log *log);

uint64_t step_log_bytes(const struct step_log *log);

/* The steps that are appended from now on replace the whole log, once they are committed. */
void step_log_start_over(struct step_log *log);
