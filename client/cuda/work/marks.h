/*
 * Events between a stream's launches, which show how far the device has come.
 *
 * A program such as PyTorch runs a thousand launches ahead of the device, and they would all
 * overrun its turn. So while tenants compete, a launch first waits for the mark before the last.
 * The distance between marks adapts, so that they are about a millisecond apart.
 *
 * Only a thread that launches on the stream sets a mark, right behind its launch. So a mark is
 * never captured, and orders nothing that the launch has not ordered.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "client/cuda/driver/api.h"

struct marks {
    pthread_mutex_t lock;
    struct cu_event *events[2];
    struct cu_event *_Atomic newest; /* one of `events`, or NULL before the first mark */
    bool must_wait;                  /* a mark has been set since the last wait */
    bool has_long_jobs;
    unsigned distance; /* launches from one mark to the next */
    unsigned unmarked;
};

void marks_init(struct marks *marks);

/* Not needed once the context has ended, which takes its events along. */
void marks_fini(struct marks *marks);

/* Follows a launch, and sets a mark if one is due, or with `always`. */
void marks_add_launch(struct marks *marks, struct cu_context *context, struct cu_stream *stream,
                      bool always);

/* Comes before a launch, and waits until the stream has little left to do. */
void marks_wait(struct marks *marks);

/* Whether the device has yet to reach the last mark. The calling thread must be relaxed. */
bool marks_are_pending(const struct marks *marks);
