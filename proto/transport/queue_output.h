/*
 * What a queue's kernels have printed: a ring of bytes in a memfd that the worker and the client
 * both map. Its layout is part of the protocol. One thread writes at a time, and one reads. Wrong
 * cursors garble the text, and reach no memory outside the ring.
 */
#pragma once

#include "proto/limits.h"
#include "proto/transport/ring.h"

/* The cursors count bytes from the start, and never wrap. */
struct queue_output {
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t written;
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t read;
    alignas(4096) char data[LIMIT_OUTPUT_BYTES];
};

/* Appends text to the ring, and drops what does not fit. */
void queue_output_write(struct queue_output *output, const char *text, size_t size);

/* Whether the reader has taken all that was written. */
bool queue_output_is_empty(const struct queue_output *output);

/* Moves text from the ring into `buffer`, and returns how many bytes it moved. */
size_t queue_output_read(struct queue_output *output, char *buffer, size_t capacity);
