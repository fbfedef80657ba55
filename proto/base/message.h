/* Protobuf messages on the heap. */
#pragma once

#include <protobuf-c/protobuf-c.h>

/*
 * Decodes a message, and drops the fields that this release does not know. protobuf-c would keep
 * them, and accepts some that no decoder reads once they are packed again. Returns NULL on failure,
 * with errno ENOMEM if memory ran out.
 */
void *message_unpack(const ProtobufCMessageDescriptor *type, const void *data, size_t size);

/* Makes a deep copy of a message. Returns NULL when out of memory. */
void *message_copy(const ProtobufCMessage *message);

/*
 * Frees a message from message_unpack, message_copy, file_read_message or wire_receive. Accepts
 * NULL.
 */
void message_free(void *message);
