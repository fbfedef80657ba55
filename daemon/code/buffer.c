#include "daemon/code/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

/* Returns room for `size` more bytes and a NUL, or NULL. */
static char *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (buffer->failed)
        return NULL;
    if (!buffer->blob.data || buffer->capacity - buffer->blob.size <= size) {
        size_t capacity = MAX(2 * buffer->capacity, buffer->blob.size + size + 1);
        uint8_t *data = realloc(buffer->blob.data, capacity);
        buffer->failed = !data;
        if (!data)
            return NULL;
        buffer->blob.data = data;
        buffer->capacity = capacity;
    }
    return (char *)buffer->blob.data + buffer->blob.size;
}

void buffer_add(struct buffer *buffer, struct span span)
{
    char *room = buffer_reserve(buffer, span.size);
    if (!room)
        return;
    memcpy(room, span.start, span.size);
    room[span.size] = '\0';
    buffer->blob.size += span.size;
}

void buffer_add_line(struct buffer *buffer, struct span line)
{
    buffer_add(buffer, line);
    buffer_add_text(buffer, "\n");
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, span_of_text(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    if (size < 0) {
        buffer->failed = true;
        return;
    }
    buffer_add(buffer, span_of(text, (size_t)size));
    free(text);
}

struct span buffer_span(const struct buffer *buffer)
{
    return span_of(buffer->blob.data, buffer->blob.size);
}

void buffer_clear(struct buffer *buffer)
{
    buffer->blob.size = 0;
    buffer_add_text(buffer, "");
}

bool buffer_finish(struct buffer *buffer, struct blob *out, struct failure *failure)
{
    *out = (struct blob){0};
    buffer_add_text(buffer, "");
    if (buffer->failed) {
        buffer_fini(buffer);
        return fail_no_memory(failure);
    }
    *out = buffer->blob;
    *buffer = (struct buffer){0};
    return true;
}

void buffer_fini(struct buffer *buffer)
{
    blob_fini(&buffer->blob);
    *buffer = (struct buffer){0};
}

struct span span_of_blob(const struct blob *blob)
{
    return span_of(blob->data, blob->size);
}

bool blob_copy(const void *data, size_t size, struct blob *out, struct failure *failure)
{
    struct buffer buffer = {0};
    buffer_add(&buffer, span_of(data, size));
    return buffer_finish(&buffer, out, failure);
}

bool blob_from_message(const ProtobufCMessage *message, struct blob *out, struct failure *failure)
{
    *out = (struct blob){.data = malloc(protobuf_c_message_get_packed_size(message) + 1)};
    if (!out->data)
        return fail_no_memory(failure);
    out->size = protobuf_c_message_pack(message, out->data);
    return true;
}
