#include "daemon/supervisor/tenants/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "daemon/supervisor/tenants/reserve.h"
#include "proto/base/util.h"

/* Enough to run a job. A tenant gets these while any are left, however few that is. */
#define GUARANTEED_DESCRIPTORS 16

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
static uint64_t count_used(void)
{
    int lowest = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    uint64_t used = lowest < 0 ? most_open : (uint64_t)lowest;
    close_fd(&lowest);
    return used;
}

bool descriptors_check_reserve(uint64_t held, struct failure *failure)
{
    uint64_t used = count_used();
    return reserve_allows(held, used, most_open / 2) ||
           fail(failure, LIMIT,
                "the daemon uses %llu of its limit of %llu open files, and keeps the rest in "
                "reserve and for tenants that have few; raise that limit",
                (unsigned long long)used, (unsigned long long)most_open);
}

static uint64_t count_held(const struct tenant *tenant)
{
    return tenant->usage[QUOTA_CLIENTS] + tenant->usage[QUOTA_MODULES] + tenant->other_fds;
}

bool descriptors_check_temporary(const struct tenant *tenant, struct failure *failure)
{
    uint64_t held = count_held(tenant);
    return descriptors_check_reserve(held < GUARANTEED_DESCRIPTORS ? 0 : held, failure);
}

bool descriptors_check_share(const struct tenant *tenant, struct failure *failure)
{
    uint64_t held = count_held(tenant);
    if (held >= most_open / 4)
        return fail(
            failure, LIMIT,
            "tenant %s has %llu clients, slabs and modules, and its limit is a quarter of the "
            "daemon's %llu open files",
            tenant->name, (unsigned long long)held, (unsigned long long)most_open);
    return descriptors_check_temporary(tenant, failure);
}

bool descriptors_are_plentiful(const struct tenant *tenant)
{
    return count_held(tenant) < most_open / 8;
}
