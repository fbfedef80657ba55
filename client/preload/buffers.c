#include "client/preload/buffers.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include "client/preload/faults.h"
#include "proto/base/util.h"

/* Linux transfers less than this in one call. */
#define MOST_PART_BYTES ((size_t)INT_MAX + 1)

/* O_DIRECT needs no more alignment than this. */
#define PART_ALIGNMENT 4096

bool buffer_migrates(const void *buffer)
{
    const struct preload_hooks *hooks = attached_hooks;
    return hooks && hooks->is_migrating(buffer);
}

static bool buffers_migrate(const struct iovec *given, size_t count)
{
    if (!attached_hooks || !given || count > IOV_MAX)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (buffer_migrates(given[i].iov_base))
            return true;
    }
    return false;
}

bool message_migrates(const struct msghdr *message)
{
    return attached_hooks && message && buffers_migrate(message->msg_iov, message->msg_iovlen);
}

bool messages_migrate(const struct mmsghdr *messages, size_t count)
{
    for (size_t i = 0; messages && i < MIN(count, IOV_MAX); i++) {
        if (message_migrates(&messages[i].msg_hdr))
            return true;
    }
    return false;
}

const void *buffer_for_output(const void *buffer, size_t size)
{
    const struct preload_hooks *hooks = attached_hooks;
    return hooks ? hooks->prepare_output(buffer, size) : buffer;
}

/* Returns true if the buffers need substitutes. */
static bool begin(struct io_buffers *buffers, const struct iovec *given, size_t count)
{
    buffers->given = given;
    buffers->count = count;
    buffers->parts = (struct iovec *)given;
    buffers->mapped_bytes = 0;
    return buffers_migrate(given, count);
}

/* Makes `parts` a copy of `given`, at the start of `size` bytes. Unused pages cost nothing. */
static bool copy_parts(struct io_buffers *buffers, size_t size)
{
    void *room = buffers->few;
    if (size > sizeof buffers->few) {
        room = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                    -1, 0);
        if (room == MAP_FAILED)
            return false;
        buffers->mapped_bytes = size;
    }
    buffers->parts = memcpy(room, buffers->given, buffers->count * sizeof(struct iovec));
    return true;
}

bool buffers_begin_output(struct io_buffers *buffers, const struct iovec *given, size_t count)
{
    if (!begin(buffers, given, count))
        return true;
    if (!copy_parts(buffers, count * sizeof *given))
        return false;
    for (size_t i = 0; i < count; i++)
        buffers->parts[i].iov_base = (void *)buffer_for_output(given[i].iov_base, given[i].iov_len);
    return true;
}

/* Places a part's scratch memory after `*used` bytes, and returns its offset. */
static size_t place_part(const struct iovec *part, size_t *used)
{
    size_t offset = part->iov_len > FEW_BUFFER_BYTES ? round_up(*used, PART_ALIGNMENT) : *used;
    *used = offset + MIN(part->iov_len, MOST_PART_BYTES);
    return offset;
}

bool buffers_begin_input(struct io_buffers *buffers, const struct iovec *given, size_t count)
{
    if (!begin(buffers, given, count))
        return true;
    size_t used = count * sizeof *given;
    for (size_t i = 0; i < count; i++)
        place_part(&given[i], &used);
    if (!copy_parts(buffers, used))
        return false;
    used = count * sizeof *given;
    for (size_t i = 0; i < count; i++) {
        size_t offset = place_part(&given[i], &used);
        if (buffer_migrates(given[i].iov_base))
            buffers->parts[i] = (struct iovec){(char *)buffers->parts + offset, used - offset};
    }
    return true;
}

ssize_t buffers_end_output(struct io_buffers *buffers, ssize_t result)
{
    if (buffers->mapped_bytes) {
        int saved_errno = errno;
        munmap(buffers->parts, buffers->mapped_bytes);
        errno = saved_errno;
    }
    return result;
}

ssize_t buffers_end_input(struct io_buffers *buffers, ssize_t result)
{
    size_t left = buffers->parts != buffers->given && result > 0 ? (size_t)result : 0;
    for (size_t i = 0; i < buffers->count && left > 0; i++) {
        const struct iovec *part = &buffers->parts[i];
        size_t size = MIN(left, part->iov_len);
        if (part->iov_base != buffers->given[i].iov_base)
            memcpy(buffers->given[i].iov_base, part->iov_base, size);
        left -= size;
    }
    return buffers_end_output(buffers, result);
}
