#include "proto/base/standard_fds.h"

#include <errno.h>
#include <fcntl.h>

#include "proto/base/util.h"

int fd_move_above_standard(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int error = errno;
    close(fd);
    errno = error;
    return moved;
}

/* A placeholder of another thread counts as closed, because it is about to be. */
bool standard_fds_are_open(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        int flags = fcntl(fd, F_GETFL);
        if (flags < 0 || (flags & O_PATH))
            return false;
    }
    return true;
}

struct placeholders placeholders_open(void)
{
    struct placeholders placeholders = {0};
    while (placeholders.count < LENGTH(placeholders.fds)) {
        int fd = open("/", O_PATH | O_CLOEXEC);
        if (fd < 0 || fd > STDERR_FILENO) {
            close_fd(&fd);
            break;
        }
        placeholders.fds[placeholders.count++] = fd;
    }
    return placeholders;
}

void placeholders_close(struct placeholders *placeholders)
{
    int error = errno;
    while (placeholders->count > 0)
        close(placeholders->fds[--placeholders->count]);
    errno = error;
}
