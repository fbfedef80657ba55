/*
 * What a program that is built with _FORTIFY_SOURCE calls in place of the functions we replace.
 * `room` is the size of the buffer, as far as the compiler knew it.
 */
#include "client/preload/next.h"

_Noreturn void report_overflow(void) __asm__("__chk_fail");

ssize_t checked_read(int fd, void *buffer, size_t size, size_t room) __asm__("__read_chk");
ssize_t checked_pread(int fd, void *buffer, size_t size, off_t offset,
                      size_t room) __asm__("__pread_chk");
ssize_t checked_recv(int fd, void *buffer, size_t size, size_t room,
                     int flags) __asm__("__recv_chk");
ssize_t checked_recvfrom(int fd, void *buffer, size_t size, size_t room, int flags,
                         struct sockaddr *address,
                         socklen_t *address_size) __asm__("__recvfrom_chk");
size_t checked_fread(void *buffer, size_t room, size_t size, size_t count,
                     FILE *stream) __asm__("__fread_chk");
size_t checked_fread_unlocked(void *buffer, size_t room, size_t size, size_t count,
                              FILE *stream) __asm__("__fread_unlocked_chk");
int checked_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
                  const sigset_t *mask, size_t room) __asm__("__ppoll_chk");

static void check_room(size_t size, size_t count, size_t room)
{
    size_t total;
    if (__builtin_mul_overflow(size, count, &total) || total > room)
        report_overflow();
}

ssize_t checked_read(int fd, void *buffer, size_t size, size_t room)
{
    check_room(size, 1, room);
    return read(fd, buffer, size);
}

ssize_t checked_pread(int fd, void *buffer, size_t size, off_t offset, size_t room)
{
    check_room(size, 1, room);
    return pread(fd, buffer, size, offset);
}
ALSO_NAMED(__pread_chk, __pread64_chk);

ssize_t checked_recv(int fd, void *buffer, size_t size, size_t room, int flags)
{
    check_room(size, 1, room);
    return recv(fd, buffer, size, flags);
}

ssize_t checked_recvfrom(int fd, void *buffer, size_t size, size_t room, int flags,
                         struct sockaddr *address, socklen_t *address_size)
{
    check_room(size, 1, room);
    return recvfrom(fd, buffer, size, flags, address, address_size);
}

size_t checked_fread(void *buffer, size_t room, size_t size, size_t count, FILE *stream)
{
    check_room(size, count, room);
    return fread(buffer, size, count, stream);
}

size_t checked_fread_unlocked(void *buffer, size_t room, size_t size, size_t count, FILE *stream)
{
    check_room(size, count, room);
    return fread_unlocked(buffer, size, count, stream);
}

int checked_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
                  const sigset_t *mask, size_t room)
{
    check_room(sizeof *fds, count, room);
    return ppoll(fds, count, timeout, mask);
}
