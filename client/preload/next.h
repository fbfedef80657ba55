/* The C library's own definitions of the functions that this library replaces. */
#pragma once

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#undef fread_unlocked
#undef fwrite_unlocked

// clang-format off
#define NEXT_FUNCTIONS(X) \
    X(sigaction) X(signal) X(sysv_signal) X(sigprocmask) X(pthread_sigmask) \
    X(pthread_attr_setsigmask_np) X(sigsuspend) X(pselect) X(ppoll) X(epoll_pwait) \
    X(timer_create) \
    X(read) X(pread) X(readv) X(preadv) X(preadv2) X(recv) X(recvfrom) X(recvmsg) X(recvmmsg) \
    X(getrandom) X(fread) X(fread_unlocked) \
    X(write) X(pwrite) X(writev) X(pwritev) X(pwritev2) X(send) X(sendto) X(sendmsg) X(sendmmsg) \
    X(fwrite) X(fwrite_unlocked)
// clang-format on

struct next_functions {
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared
#define DECLARE(name) __typeof__(name) *name;
    NEXT_FUNCTIONS(DECLARE)
#undef DECLARE
};

const struct next_functions *next(void);

/* Defines `other` as a second name of a function in the same file. */
#define ALSO_NAMED(function, other) \
    __asm__(".globl " #other "\n.type " #other ", @function\n.set " #other ", " #function)
