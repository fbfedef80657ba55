#include "tests/soak/process.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <unistd.h>

#define MAX_GENERATIONS 8

static uint64_t status_number(pid_t pid, const char *key)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    uint64_t number = 0;
    for (char line[256]; number == 0 && fgets(line, sizeof line, file);) {
        if (strncmp(line, key, strlen(key)) == 0)
            number = strtoull(line + strlen(key), NULL, 10);
    }
    fclose(file);
    return number;
}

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

struct usage process_usage(pid_t pid)
{
    return (struct usage){
        .resident_bytes = status_number(pid, "VmRSS:") << 10,
        .private_bytes = status_number(pid, "RssAnon:") << 10,
        .descriptors = count_descriptors(pid),
    };
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
    for (int i = 0; i < MAX_GENERATIONS && pid > 1; i++) {
        pid = (pid_t)status_number(pid, "PPid:");
        if (pid == ancestor)
            return true;
    }
    return false;
}

void process_add_tree_usage(pid_t root, struct usage *sum)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid != root && !descends_from(pid, root))
            continue;
        struct usage usage = process_usage(pid);
        sum->resident_bytes += usage.resident_bytes;
        sum->private_bytes += usage.private_bytes;
        sum->descriptors += usage.descriptors;
    }
    closedir(folder);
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
