/* The C library's calls that have the kernel read a buffer. */
#include "client/preload/buffers.h"
#include "client/preload/next.h"

ssize_t write(int fd, const void *buffer, size_t size)
{
    return next()->write(fd, buffer_for_output(buffer, size), size);
}

ssize_t pwrite(int fd, const void *buffer, size_t size, off_t offset)
{
    return next()->pwrite(fd, buffer_for_output(buffer, size), size, offset);
}
ALSO_NAMED(pwrite, pwrite64);

ssize_t send(int fd, const void *buffer, size_t size, int flags)
{
    return next()->send(fd, buffer_for_output(buffer, size), size, flags);
}

ssize_t sendto(int fd, const void *buffer, size_t size, int flags, __CONST_SOCKADDR_ARG address,
               socklen_t address_size)
{
    return next()->sendto(fd, buffer_for_output(buffer, size), size, flags, address, address_size);
}

size_t fwrite(const void *buffer, size_t size, size_t count, FILE *stream)
{
    return next()->fwrite(buffer_for_output(buffer, size * count), size, count, stream);
}

size_t fwrite_unlocked(const void *buffer, size_t size, size_t count, FILE *stream)
{
    return next()->fwrite_unlocked(buffer_for_output(buffer, size * count), size, count, stream);
}

ssize_t writev(int fd, const struct iovec *parts, int count)
{
    struct io_buffers buffers;
    if (!buffers_begin_output(&buffers, parts, (size_t)count))
        return -1;
    return buffers_end_output(&buffers, next()->writev(fd, buffers.parts, count));
}

ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
    struct io_buffers buffers;
    if (!buffers_begin_output(&buffers, parts, (size_t)count))
        return -1;
    return buffers_end_output(&buffers, next()->pwritev(fd, buffers.parts, count, offset));
}
ALSO_NAMED(pwritev, pwritev64);

ssize_t pwritev2(int fd, const struct iovec *parts, int count, off_t offset, int flags)
{
    struct io_buffers buffers;
    if (!buffers_begin_output(&buffers, parts, (size_t)count))
        return -1;
    return buffers_end_output(&buffers, next()->pwritev2(fd, buffers.parts, count, offset, flags));
}
ALSO_NAMED(pwritev2, pwritev64v2);

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    if (!message_migrates(message))
        return next()->sendmsg(fd, message, flags);
    struct io_buffers buffers;
    if (!buffers_begin_output(&buffers, message->msg_iov, message->msg_iovlen))
        return -1;
    struct msghdr substitute = *message;
    substitute.msg_iov = buffers.parts;
    return buffers_end_output(&buffers, next()->sendmsg(fd, &substitute, flags));
}

int sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags)
{
    if (!messages_migrate(messages, count))
        return next()->sendmmsg(fd, messages, count, flags);
    int done = 0;
    for (bool is_whole = true; is_whole && (unsigned)done < count; done++) {
        const struct msghdr *message = &messages[done].msg_hdr;
        ssize_t result = sendmsg(fd, message, flags);
        if (result < 0)
            return done > 0 ? done : -1;
        messages[done].msg_len = (unsigned)result;
        for (size_t i = 0; i < message->msg_iovlen; i++)
            result -= (ssize_t)message->msg_iov[i].iov_len;
        is_whole = result == 0;
    }
    return done;
}
