/* Protobuf messages on the heap. */
#pragma once

#include <protobuf-c/protobuf-c.h>

/*
 * Decodes a message, without the fields that this release does not know: protobuf-c would pass
 * them on with it, and takes some that no decoder accepts once they are packed again. On failure,
 * errno is ENOMEM if memory ran out.
 */
void *message_unpack(const ProtobufCMessageDescriptor *type, const void *data, size_t size);

/* NULL when out of memory. */
void *message_copy(const ProtobufCMessage *message);

/* Frees what those two, file_read_message or wire_receive gave. Accepts NULL. */
void message_free(void *message);
