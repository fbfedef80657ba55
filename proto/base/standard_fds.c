#include "proto/base/standard_fds.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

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

/* To poll, another thread's placeholder is as invalid as the closed number that it soon will be. */
bool standard_fds_are_open(void)
{
    struct pollfd fds[] = {{.fd = STDIN_FILENO}, {.fd = STDOUT_FILENO}, {.fd = STDERR_FILENO}};
    return poll(fds, LENGTH(fds), 0) >= 0 &&
           !((fds[0].revents | fds[1].revents | fds[2].revents) & POLLNVAL);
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
