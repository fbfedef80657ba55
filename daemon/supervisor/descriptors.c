#include "daemon/supervisor/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "proto/util.h"

static rlim_t most_open;

void descriptors_prepare(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    }
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    most_open = limit.rlim_cur;
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) == 0)
        most_open = limit.rlim_max;
}

/* The kernel hands out the lowest free number, so that number tells how many are in use. */
bool descriptors_check_room(struct failure *failure)
{
    int lowest = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    bool has_room = lowest >= 0 && (rlim_t)lowest < most_open / 2;
    close_fd(&lowest);
    return has_room ||
           fail(failure, LIMIT,
                "the daemon uses half of its limit of %llu open files, and keeps the rest "
                "in reserve; raise that limit",
                (unsigned long long)most_open);
}

bool descriptors_check_share(const struct tenant *tenant, struct failure *failure)
{
    uint64_t held = tenant->usage[QUOTA_CLIENTS] + tenant->usage[QUOTA_MODULES] + tenant->other_fds;
    return held < most_open / 4 ||
           fail(failure, LIMIT,
                "tenant %s has %llu clients, slabs and modules, and its limit is a quarter of the "
                "daemon's %llu open files",
                tenant->name, (unsigned long long)held, (unsigned long long)most_open);
}
