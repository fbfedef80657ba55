/*
 * Bytes that grow. A failed allocation is remembered and reported once, by buffer_finish, so that
 * code that writes text reads as the text does. A zeroed buffer is empty.
 */
#pragma once

#include "daemon/code/span.h"
#include "proto/base/file.h"

struct buffer {
    struct blob blob; /* followed by a NUL once anything was added */
    size_t capacity;
    bool failed;
};

void buffer_add(struct buffer *buffer, struct span span);
void buffer_add_line(struct buffer *buffer, struct span line);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Valid until the next addition. */
struct span buffer_span(const struct buffer *buffer);

/* Empties it, keeping its memory and any failure. */
void buffer_clear(struct buffer *buffer);

/* Moves the bytes, followed by a NUL, to `out`. The buffer is freed also on failure. */
bool buffer_finish(struct buffer *buffer, struct blob *out, struct failure *failure);

void buffer_fini(struct buffer *buffer);

/* A copy, followed by a NUL. */
bool blob_copy(const void *data, size_t size, struct blob *out, struct failure *failure);

bool blob_from_message(const ProtobufCMessage *message, struct blob *out, struct failure *failure);
