/*
 * The filter lists what is refused, not what is allowed: vendors' drivers are closed, and change
 * what they call from one release to the next.
 */
#include "daemon/supervisor/sandbox/filter.h"

#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "proto/base/util.h"

#define PROGRAM_LIMIT_BYTES (64U << 10)

/* Newer than libseccomp 2.5, and the same on every architecture. */
#define CALL_FCHMODAT2 452
#define CALL_SETXATTRAT 463
#define CALL_REMOVEXATTRAT 466

static const int refused[] = {
    /* Namespaces and mounts. */
    SCMP_SYS(unshare),
    SCMP_SYS(setns),
    SCMP_SYS(mount),
    SCMP_SYS(umount2),
    SCMP_SYS(pivot_root),
    SCMP_SYS(chroot),
    SCMP_SYS(open_tree),
    SCMP_SYS(move_mount),
    SCMP_SYS(fsopen),
    SCMP_SYS(fsconfig),
    SCMP_SYS(fsmount),
    SCMP_SYS(fspick),
    SCMP_SYS(mount_setattr),
    SCMP_SYS(open_by_handle_at),
    /* What no namespace divides. */
    SCMP_SYS(add_key),
    SCMP_SYS(request_key),
    SCMP_SYS(keyctl),
    SCMP_SYS(syslog),
    SCMP_SYS(quotactl),
    /* Large parts of the kernel that no driver needs. */
    SCMP_SYS(bpf),
    SCMP_SYS(perf_event_open),
    SCMP_SYS(userfaultfd),
    SCMP_SYS(io_uring_setup),
    SCMP_SYS(io_uring_enter),
    SCMP_SYS(io_uring_register),
    SCMP_SYS(fanotify_init),
    /* Under a daemon that is root, the child owns the host's device files. */
    SCMP_SYS(chmod),
    SCMP_SYS(fchmod),
    SCMP_SYS(fchmodat),
    CALL_FCHMODAT2,
    SCMP_SYS(chown),
    SCMP_SYS(fchown),
    SCMP_SYS(lchown),
    SCMP_SYS(fchownat),
    SCMP_SYS(setxattr),
    SCMP_SYS(lsetxattr),
    SCMP_SYS(fsetxattr),
    CALL_SETXATTRAT,
    SCMP_SYS(removexattr),
    SCMP_SYS(lremovexattr),
    SCMP_SYS(fremovexattr),
    CALL_REMOVEXATTRAT,
#ifndef __SANITIZE_ADDRESS__ /* LeakSanitizer traces its own threads */
    SCMP_SYS(ptrace),
#endif
};

/* A filter cannot read their arguments. Callers take ENOSYS as a cue to use the older call. */
static const int absent[] = {SCMP_SYS(clone3), SCMP_SYS(openat2)};

/* Refused when the bits of `mask` in one argument are `value`. */
static const struct {
    int call;
    unsigned argument;
    uint32_t mask;
    uint32_t value;
} refused_uses[] = {
    {SCMP_SYS(clone), 0, CLONE_NEWUSER, CLONE_NEWUSER},
    {SCMP_SYS(ioctl), 1, UINT32_MAX, TIOCSTI},
    {SCMP_SYS(ioctl), 1, UINT32_MAX, TIOCLINUX},
    /* A set-user-ID file in the cache would run as the daemon's user. */
    {SCMP_SYS(creat), 1, S_ISUID, S_ISUID},
    {SCMP_SYS(creat), 1, S_ISGID, S_ISGID},
    {SCMP_SYS(open), 2, S_ISUID, S_ISUID},
    {SCMP_SYS(open), 2, S_ISGID, S_ISGID},
    {SCMP_SYS(openat), 3, S_ISUID, S_ISUID},
    {SCMP_SYS(openat), 3, S_ISGID, S_ISGID},
    {SCMP_SYS(mknod), 1, S_ISUID, S_ISUID},
    {SCMP_SYS(mknod), 1, S_ISGID, S_ISGID},
    {SCMP_SYS(mknodat), 2, S_ISUID, S_ISUID},
    {SCMP_SYS(mknodat), 2, S_ISGID, S_ISGID},
};

/* Returns 0 or a negative errno, as libseccomp does. */
static int add_rules(scmp_filter_ctx filter)
{
    /* Some families, such as vsock, reach out of a network namespace. */
    int error = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EAFNOSUPPORT), SCMP_SYS(socket), 1,
                                 SCMP_A0(SCMP_CMP_NE, AF_UNIX, 0));
    for (size_t i = 0; !error && i < LENGTH(refused); i++)
        error = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), refused[i], 0);
    for (size_t i = 0; !error && i < LENGTH(absent); i++)
        error = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), absent[i], 0);
    for (size_t i = 0; !error && i < LENGTH(refused_uses); i++)
        error = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), refused_uses[i].call, 1,
                                 SCMP_CMP(refused_uses[i].argument, SCMP_CMP_MASKED_EQ,
                                          refused_uses[i].mask, refused_uses[i].value));
    return error;
}

static bool export_filter(scmp_filter_ctx filter, int fd, struct failure *failure)
{
    int error = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    if (!error)
        error = add_rules(filter);
    if (!error)
        error = seccomp_export_bpf(filter, fd);
    return !error || fail(failure, SYSTEM, "cannot build the seccomp filter: %s", strerror(-error));
}

bool sandbox_filter_build(struct blob *program, struct failure *failure)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (!filter)
        return fail_no_memory(failure);
    int fd = memfd_new("xpud-filter", failure);
    bool ok = fd >= 0 && export_filter(filter, fd, failure) &&
              file_read_fd(fd, PROGRAM_LIMIT_BYTES, program, failure);
    close_fd(&fd);
    seccomp_release(filter);
    return ok;
}
