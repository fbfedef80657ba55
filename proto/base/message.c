#include "proto/base/message.h"

#include <errno.h>
#include <stdlib.h>

static void *member(ProtobufCMessage *message, unsigned offset)
{
    return (char *)message + offset;
}

/* No schema of ours contains itself, so the depth is small. */
static void drop_unknown_fields(ProtobufCMessage *message)
{
    if (!message)
        return;
    if (message->unknown_fields) {
        for (unsigned i = 0; i < message->n_unknown_fields; i++)
            free(message->unknown_fields[i].data);
        free(message->unknown_fields);
        message->unknown_fields = NULL;
        message->n_unknown_fields = 0;
    }

    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            ProtobufCMessage **items = *(ProtobufCMessage ***)member(message, field->offset);
            for (size_t j = 0; j < *(size_t *)member(message, field->quantifier_offset); j++)
                drop_unknown_fields(items[j]);
        } else if (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) ||
                   *(uint32_t *)member(message, field->quantifier_offset) == field->id) {
            drop_unknown_fields(*(ProtobufCMessage **)member(message, field->offset));
        }
    }
}

void *message_unpack(const ProtobufCMessageDescriptor *type, const void *data, size_t size)
{
    errno = 0;
    ProtobufCMessage *message = protobuf_c_message_unpack(type, NULL, size, data);
    drop_unknown_fields(message);
    return message;
}

void *message_copy(const ProtobufCMessage *message)
{
    uint8_t *packed = malloc(protobuf_c_message_get_packed_size(message) + 1);
    if (!packed)
        return NULL;
    size_t size = protobuf_c_message_pack(message, packed);
    void *copy = message_unpack(message->descriptor, packed, size);
    free(packed);
    return copy;
}

void message_free(void *message)
{
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}
