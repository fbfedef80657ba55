/*
 * Substitutes for I/O buffers in migrating memory. Another thread's launch may protect such memory
 * in the middle of a system call, so the kernel is never given it. Output comes from a second
 * mapping of the same pages. Input goes to scratch memory, and is then copied as the program itself
 * would copy it.
 */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/uio.h>

#define FEW_BUFFER_BYTES 256

struct io_buffers {
    const struct iovec *given;
    size_t count;
    struct iovec *parts; /* what the system call gets; `given` if no part of that migrates */
    size_t mapped_bytes; /* not 0 if `parts` is the start of a mapping */
    _Alignas(struct iovec) char few[FEW_BUFFER_BYTES]; /* saves small calls the mapping */
};

bool buffer_migrates(const void *buffer);
bool message_migrates(const struct msghdr *message);
bool messages_migrate(const struct mmsghdr *messages, size_t count);

/* Returns the address from which the kernel can read the buffer. */
const void *buffer_for_output(const void *buffer, size_t size);

/* These two return false, with errno set, if there is no memory. */
bool buffers_begin_output(struct io_buffers *buffers, const struct iovec *given, size_t count);
bool buffers_begin_input(struct io_buffers *buffers, const struct iovec *given, size_t count);

/* These two take the system call's result, and return it. */
ssize_t buffers_end_output(struct io_buffers *buffers, ssize_t result);
ssize_t buffers_end_input(struct io_buffers *buffers, ssize_t result);
