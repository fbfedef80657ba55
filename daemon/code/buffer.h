/*
 * A growable byte buffer. A failed allocation is remembered and reported once, by buffer_finish, so
 * the code that appends needs no error checks. A zeroed struct is an empty buffer.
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

/* Returns a view of the contents, which is valid until the buffer next changes. */
struct span buffer_span(const struct buffer *buffer);

/* Empties the buffer, but keeps its memory and the record of any failed allocation. */
void buffer_clear(struct buffer *buffer);

/* Moves the contents, followed by a NUL, to `out`. Frees the buffer, even on failure. */
bool buffer_finish(struct buffer *buffer, struct blob *out, struct failure *failure);

void buffer_fini(struct buffer *buffer);

struct span span_of_blob(const struct blob *blob);

/* Copies `data` into a new blob, and puts a NUL after the last byte. */
bool blob_copy(const void *data, size_t size, struct blob *out, struct failure *failure);

/* Serializes a protobuf message into a new blob. */
bool blob_from_message(const ProtobufCMessage *message, struct blob *out, struct failure *failure);
