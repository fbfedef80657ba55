/* xpud: the supervisor. server.h has the design. */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "daemon/common/log.h"
#include "daemon/supervisor/server.h"

/* Every client, queue and slab takes a descriptor, and the usual soft limit is 1024. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int main(int argc, char **argv)
{
    struct options options;
    struct failure failure;
    switch (options_parse(&options, argc, argv, &failure)) {
    case OPTIONS_DONE:
        return EXIT_SUCCESS;
    case OPTIONS_WRONG:
        log_error("%s (see xpud --help)", failure.message);
        return 2;
    case OPTIONS_RUN:
        break;
    }

    signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();
    if (server_run(&options, &failure))
        return EXIT_SUCCESS;
    log_error("%s", failure.message);
    return EXIT_FAILURE;
}
