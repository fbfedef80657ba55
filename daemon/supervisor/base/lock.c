#include "daemon/supervisor/base/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "proto/base/util.h"

static void describe_holder(int fd, const char *kind, const char *name, struct failure *failure)
{
    char pid[16] = "";
    if (read(fd, pid, sizeof pid - 1) > 0)
        pid[strspn(pid, "0123456789")] = '\0';
    fail(failure, EXISTS, "another xpud (pid %s) is already using %s %s", pid[0] ? pid : "unknown",
         kind, name);
}

int lock_take(const char *path, const char *kind, const char *name, struct failure *failure)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0) {
        /* The pid is only for the next daemon's message, so a full disk is no reason to stop. */
        if (ftruncate(fd, 0) == 0)
            dprintf(fd, "%d\n", getpid());
        return fd;
    }
    if (fd >= 0 && errno == EWOULDBLOCK)
        describe_holder(fd, kind, name, failure);
    else
        fail_errno(failure, "cannot lock %s", path);
    close_fd(&fd);
    return -1;
}
