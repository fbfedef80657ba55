/* xpuctl: looks at an xpud daemon, and runs kernels through it. */
#include <locale.h>
#include <stdio.h>

#include "client/xpuctl/base/startup_state.h"
#include "client/xpuctl/dispatch.h"
#include "client/xpuctl/output/terminal.h"
#include "proto/base/util.h"

int main(int argc, char **argv)
{
    if (!startup_state_adjust())
        return EXIT_FAILED;
    setvbuf(stderr, NULL, _IOLBF, 0);
    /* The locale is only for the widths of characters. Numbers are read and printed as in C's. */
    setlocale(LC_CTYPE, "C.UTF-8");
    terminal_choose_colour();
    return (int)dispatch_command_line(argv + 1, (size_t)MAX(argc - 1, 0));
}
