/* The C library's calls that have the kernel write a buffer. */
#include <string.h>

#include "client/preload/buffers.h"
#include "client/preload/next.h"
#include "proto/base/util.h"

#define STREAM_PIECE_BYTES (256 * 1024)

ssize_t read(int fd, void *buffer, size_t size)
{
    struct iovec given = {buffer, size};
    struct io_buffers buffers;
    if (!buffers_begin_input(&buffers, &given, 1))
        return -1;
    return buffers_end_input(&buffers,
                             next()->read(fd, buffers.parts->iov_base, buffers.parts->iov_len));
}

ssize_t pread(int fd, void *buffer, size_t size, off_t offset)
{
    struct iovec given = {buffer, size};
    struct io_buffers buffers;
    if (!buffers_begin_input(&buffers, &given, 1))
        return -1;
    return buffers_end_input(
        &buffers, next()->pread(fd, buffers.parts->iov_base, buffers.parts->iov_len, offset));
}
ALSO_NAMED(pread, pread64);

ssize_t recv(int fd, void *buffer, size_t size, int flags)
{
    struct iovec given = {buffer, size};
    struct io_buffers buffers;
    if (!buffers_begin_input(&buffers, &given, 1))
        return -1;
    return buffers_end_input(
        &buffers, next()->recv(fd, buffers.parts->iov_base, buffers.parts->iov_len, flags));
}

ssize_t recvfrom(int fd, void *buffer, size_t size, int flags, __SOCKADDR_ARG address,
                 socklen_t *address_size)
{
    struct iovec given = {buffer, size};
    struct io_buffers buffers;
    if (!buffers_begin_input(&buffers, &given, 1))
        return -1;
    return buffers_end_input(&buffers,
                             next()->recvfrom(fd, buffers.parts->iov_base, buffers.parts->iov_len,
                                              flags, address, address_size));
}

ssize_t getrandom(void *buffer, size_t size, unsigned flags)
{
    struct iovec given = {buffer, size};
    struct io_buffers buffers;
    if (!buffers_begin_input(&buffers, &given, 1))
        return -1;
    return buffers_end_input(
        &buffers, next()->getrandom(buffers.parts->iov_base, buffers.parts->iov_len, flags));
}

ssize_t readv(int fd, const struct iovec *parts, int count)
{
    struct io_buffers buffers;
    if (!buffers_begin_input(&buffers, parts, (size_t)count))
        return -1;
    return buffers_end_input(&buffers, next()->readv(fd, buffers.parts, count));
}

ssize_t preadv(int fd, const struct iovec *parts, int count, off_t offset)
{
    struct io_buffers buffers;
    if (!buffers_begin_input(&buffers, parts, (size_t)count))
        return -1;
    return buffers_end_input(&buffers, next()->preadv(fd, buffers.parts, count, offset));
}
ALSO_NAMED(preadv, preadv64);

ssize_t preadv2(int fd, const struct iovec *parts, int count, off_t offset, int flags)
{
    struct io_buffers buffers;
    if (!buffers_begin_input(&buffers, parts, (size_t)count))
        return -1;
    return buffers_end_input(&buffers, next()->preadv2(fd, buffers.parts, count, offset, flags));
}
ALSO_NAMED(preadv2, preadv64v2);

ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    if (!message_migrates(message))
        return next()->recvmsg(fd, message, flags);
    struct io_buffers buffers;
    if (!buffers_begin_input(&buffers, message->msg_iov, message->msg_iovlen))
        return -1;
    struct msghdr substitute = *message;
    substitute.msg_iov = buffers.parts;
    ssize_t result = next()->recvmsg(fd, &substitute, flags);
    substitute.msg_iov = message->msg_iov;
    *message = substitute;
    return buffers_end_input(&buffers, result);
}

/* Linux too looks at the timeout only between messages. */
int recvmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags, struct timespec *timeout)
{
    if (!messages_migrate(messages, count))
        return next()->recvmmsg(fd, messages, count, flags, timeout);
    uint64_t start_ns = monotonic_ns();
    int done = 0;
    for (bool is_late = false; !is_late && (unsigned)done < count; done++) {
        ssize_t result = recvmsg(fd, &messages[done].msg_hdr, flags & ~MSG_WAITFORONE);
        if (result < 0)
            return done > 0 ? done : -1;
        messages[done].msg_len = (unsigned)result;
        if (flags & MSG_WAITFORONE)
            flags |= MSG_DONTWAIT;
        is_late = timeout && monotonic_ns() - start_ns >=
                                 (uint64_t)timeout->tv_sec * NS_PER_S + (uint64_t)timeout->tv_nsec;
    }
    return done;
}

/* ---- Streams, which read a large request straight into its buffer ---- */

static size_t read_stream_in_pieces(char *buffer, size_t size, FILE *stream)
{
    size_t done = 0;
    for (bool is_whole = true; is_whole && done < size;) {
        struct iovec given = {buffer + done, MIN(size - done, STREAM_PIECE_BYTES)};
        struct io_buffers buffers;
        if (!buffers_begin_input(&buffers, &given, 1))
            break;
        size_t got = next()->fread_unlocked(buffers.parts->iov_base, 1, given.iov_len, stream);
        buffers_end_input(&buffers, (ssize_t)got);
        done += got;
        is_whole = got == given.iov_len;
    }
    return done;
}

size_t fread_unlocked(void *buffer, size_t size, size_t count, FILE *stream)
{
    if (size == 0 || !buffer_migrates(buffer))
        return next()->fread_unlocked(buffer, size, count, stream);
    return read_stream_in_pieces(buffer, size * count, stream) / size;
}

static void unlock_stream(void *stream)
{
    funlockfile(stream);
}

size_t fread(void *buffer, size_t size, size_t count, FILE *stream)
{
    if (!buffer_migrates(buffer))
        return next()->fread(buffer, size, count, stream);
    size_t done;
    flockfile(stream);
    pthread_cleanup_push(unlock_stream, stream);
    done = fread_unlocked(buffer, size, count, stream);
    pthread_cleanup_pop(true);
    return done;
}
