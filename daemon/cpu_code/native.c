#include "daemon/cpu_code/native.h"

#include <endian.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/cpu_code/processor.h"

#define MAGIC "xpud-cpu"

/* Little-endian. Every later version starts with the same two fields. */
struct header {
    char magic[8];
    uint64_t version;
    struct digest target;
    struct digest payload;
};
_Static_assert(sizeof(struct header) == 80, "the layout is stored in caches");

static struct digest digest_of(const void *data, size_t size)
{
    struct sha256_ctx hash;
    struct digest digest;
    sha256_init(&hash);
    sha256_update(&hash, size, data);
    sha256_digest(&hash, sizeof digest.bytes, digest.bytes);
    return digest;
}

struct digest native_target(void)
{
    char text[sizeof(struct processor_text) + 16];
    int length = snprintf(text, sizeof text, "%u %s", NATIVE_VERSION, processor_identity().text);
    return digest_of(text, (size_t)length);
}

bool native_wrap(const struct blob *payload, struct blob *native, struct failure *failure)
{
    struct header header = {
        .magic = MAGIC,
        .version = htole64(NATIVE_VERSION),
        .target = native_target(),
        .payload = digest_of(payload->data, payload->size),
    };
    native->size = sizeof header + payload->size;
    native->data = malloc(native->size);
    if (!native->data)
        return fail_no_memory(failure);
    memcpy(mempcpy(native->data, &header, sizeof header), payload->data, payload->size);
    return true;
}

bool native_unwrap(const struct blob *native, struct span *payload, struct failure *failure)
{
    struct header header;
    if (native->size <= sizeof header || memcmp(native->data, MAGIC, sizeof header.magic) != 0)
        return fail(failure, INVALID_ARGUMENT, "this is not a native binary of the CPU device");
    memcpy(&header, native->data, sizeof header);
    if (le64toh(header.version) != NATIVE_VERSION)
        return fail(failure, INVALID_ARGUMENT, "the native binary has format %llu, not %u",
                    (unsigned long long)le64toh(header.version), NATIVE_VERSION);

    struct digest target = native_target();
    if (memcmp(&header.target, &target, sizeof target) != 0)
        return fail(failure, INVALID_ARGUMENT, "the native binary is for another processor");

    *payload = span_of(native->data + sizeof header, native->size - sizeof header);
    struct digest content = digest_of(payload->start, payload->size);
    return memcmp(&header.payload, &content, sizeof content) == 0 ||
           fail(failure, INVALID_ARGUMENT, "the native binary is damaged");
}
