#include "daemon/compiler/base/envelope.h"

#include <endian.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>

#include "proto/limits.h"

struct envelope_header {
    uint8_t magic[ENVELOPE_MAGIC_BYTES];
    uint32_t version;
    uint32_t size;
    uint8_t checksum[SHA256_DIGEST_SIZE];
};

_Static_assert(sizeof(struct envelope_header) == 48, "the header is part of the bundle format");

static void checksum(const void *data, size_t size, uint8_t digest[SHA256_DIGEST_SIZE])
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, size, data);
    sha256_digest(&hash, SHA256_DIGEST_SIZE, digest);
}

bool envelope_pack(const struct envelope_format *format, const ProtobufCMessage *payload,
                   struct blob *out, struct failure *failure)
{
    *out = (struct blob){0};
    size_t size = protobuf_c_message_get_packed_size(payload);
    if (size > LIMIT_COMPILED_BYTES)
        return fail(failure, LIMIT, "the %s would be larger than the limit of %u bytes",
                    format->name, LIMIT_COMPILED_BYTES);
    struct envelope_header header = {.version = htole32(format->version),
                                     .size = htole32((uint32_t)size)};
    uint8_t *data = malloc(sizeof header + size);
    if (!data)
        return fail_no_memory(failure);
    protobuf_c_message_pack(payload, data + sizeof header);
    memcpy(header.magic, format->magic, sizeof header.magic);
    checksum(data + sizeof header, size, header.checksum);
    memcpy(data, &header, sizeof header);
    *out = (struct blob){data, sizeof header + size};
    return true;
}

/* Leaves the payload in `*file`. */
static bool check(const struct envelope_format *format, struct span *file, struct failure *failure)
{
    struct envelope_header header;
    if (file->size < sizeof header)
        return fail(failure, BAD_MODULE, "the %s is truncated: it ends inside its header",
                    format->name);
    memcpy(&header, span_take(file, sizeof header).start, sizeof header);
    uint32_t version = le32toh(header.version);
    uint32_t size = le32toh(header.size);
    if (memcmp(header.magic, format->magic, sizeof header.magic) != 0 || version == 0)
        return fail(failure, BAD_MODULE, "the %s is damaged: its header is wrong", format->name);
    if (version > format->version)
        return fail(failure, BAD_MODULE,
                    "the %s has format version %u, which needs a newer xpud: release %s reads "
                    "up to version %u",
                    format->name, version, RELEASE_VERSION, format->version);
    if (size != file->size)
        return fail(failure, BAD_MODULE, "the %s is %s: %zu bytes follow its header, not %u",
                    format->name, size > file->size ? "truncated" : "damaged", file->size, size);

    uint8_t actual[SHA256_DIGEST_SIZE];
    checksum(file->start, file->size, actual);
    return memcmp(actual, header.checksum, sizeof actual) == 0 ||
           fail(failure, BAD_MODULE, "the %s is damaged: its checksum is wrong", format->name);
}

void *envelope_unpack(const struct envelope_format *format, struct span file,
                      struct failure *failure)
{
    if (!check(format, &file, failure))
        return NULL;
    void *payload = message_unpack(format->payload, file.start, file.size);
    if (!payload)
        fail(failure, BAD_MODULE, "the %s is damaged: its content cannot be decoded", format->name);
    return payload;
}
