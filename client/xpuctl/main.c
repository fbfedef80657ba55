/* xpuctl: looks at an xpud daemon, and runs kernels through it. */
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>

#include "client/xpuctl/command.h"
#include "client/xpuctl/terminal.h"
#include "proto/util.h"

/* Or a file or socket would take the place of a closed one, and be printed into. */
static bool fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    if (!fill_standard_descriptors())
        return EXIT_FAILED;
    setvbuf(stderr, NULL, _IOLBF, 0);
    /* For the widths of characters. Numbers are read and printed alike in every locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    /* A write past `ulimit -f` then fails as one to a full disk does. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    terminal_choose_colour();
    return (int)command_dispatch(argv + 1, (size_t)MAX(argc - 1, 0));
}
