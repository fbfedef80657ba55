/*
 * The header of bundles and cache files: 8 bytes of magic, a 32-bit format version, the payload's
 * 32-bit size, and its SHA-256. Numbers are little-endian, and the payload is a protobuf message.
 */
#pragma once

#include "daemon/code/span.h"
#include "proto/base/file.h"

#define ENVELOPE_MAGIC_BYTES 8

struct envelope_format {
    const char *name; /* for messages */
    const char *magic;
    uint32_t version;
    const ProtobufCMessageDescriptor *payload;
};

bool envelope_pack(const struct envelope_format *format, const ProtobufCMessage *payload,
                   struct blob *out, struct failure *failure);

/* Returns the payload, for message_free, or NULL. */
void *envelope_unpack(const struct envelope_format *format, struct span file,
                      struct failure *failure);
