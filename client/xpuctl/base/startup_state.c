#include "client/xpuctl/base/startup_state.h"

#include <fcntl.h>
#include <signal.h>

#include "proto/base/util.h"

static bool was_closed[STDERR_FILENO + 1];
static sighandler_t on_file_too_large;
static sighandler_t on_child;

bool startup_state_adjust(void)
{
    /* A file or socket must not get a closed standard descriptor's number, and be printed into. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        was_closed[fd] = fcntl(fd, F_GETFD) < 0;
        if (was_closed[fd] && open("/dev/null", O_RDONLY) != fd)
            return false;
    }
    /* A write past `ulimit -f` then fails as one to a full disk does. */
    on_file_too_large = signal(SIGXFSZ, SIG_IGN);
    on_child = signal(SIGCHLD, SIG_DFL);
    return true;
}

void startup_state_restore(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (was_closed[fd])
            close(fd);
    }
    signal(SIGXFSZ, on_file_too_large);
    signal(SIGCHLD, on_child);
}
