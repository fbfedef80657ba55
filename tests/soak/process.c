#include "tests/soak/process.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "tests/bench/fixture/process.h"

static uint64_t count_descriptors(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    uint64_t count = 0;
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

struct process_usage process_usage(pid_t pid)
{
    return (struct process_usage){
        .resident_bytes = process_status_number(pid, "VmRSS:") << 10,
        .private_bytes = process_status_number(pid, "RssAnon:") << 10,
        .descriptors = count_descriptors(pid),
    };
}

void process_add_tree_usage(pid_t root, struct process_usage *sum)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (!process_is_in_tree(pid, root))
            continue;
        struct process_usage usage = process_usage(pid);
        sum->resident_bytes += usage.resident_bytes;
        sum->private_bytes += usage.private_bytes;
        sum->descriptors += usage.descriptors;
    }
    closedir(folder);
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
    return pid != ancestor && process_is_in_tree(pid, ancestor);
}

bool process_kill_descendant(pid_t pid, pid_t ancestor)
{
    /* The descriptor comes first, so that a pid that is reused after the check is not hit. */
    int fd = pidfd_open(pid, 0);
    if (fd < 0)
        return descends_from(pid, ancestor) && kill(pid, SIGKILL) == 0; /* before Linux 5.3 */
    bool killed = descends_from(pid, ancestor) && pidfd_send_signal(fd, SIGKILL, NULL, 0) == 0;
    close(fd);
    return killed;
}
