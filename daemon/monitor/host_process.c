#include "daemon/monitor/host_process.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base/text.h"

/* Linux gives the machine's first PID namespace this inode number. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

/* A worker's parents are its sandbox's first process, bubblewrap and the supervisor. */
#define MOST_GENERATIONS 8

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Reads the second of a line's ids, which is the effective one. */
static uint32_t effective_id(const char *ids)
{
    char *second;
    (void)strtoul(ids, &second, 10);
    return (uint32_t)strtoul(second, NULL, 10);
}

static bool add_groups(const char *list, struct host_process *process)
{
    for (char *end;; list = end) {
        uint32_t group = (uint32_t)strtoul(list, &end, 10);
        if (end == list)
            return true;
        if (process->group_count == HOST_PROCESS_GROUPS)
            return false;
        process->groups[process->group_count++] = group;
    }
}

/* Linux escapes line breaks in the name, so a process cannot forge a line. */
static void read_status_line(char *line, struct host_process *process)
{
    line[strcspn(line, "\n")] = '\0';
    const char *value = line + strcspn(line, "\t");
    if (starts_with(line, "Name:\t"))
        text_copy(process->program, sizeof process->program, value + 1);
    else if (starts_with(line, "PPid:"))
        process->parent = (uint32_t)strtoul(value, NULL, 10);
    else if (starts_with(line, "Uid:"))
        process->uid = effective_id(value);
    else if (starts_with(line, "Gid:"))
        process->groups[0] = effective_id(value);
    else if (starts_with(line, "Groups:"))
        process->has_user = add_groups(value, process);
}

bool host_process_read(uint32_t pid, struct host_process *process)
{
    *process = (struct host_process){.group_count = 1};
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/status", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return (pid_t)pid > 0 && (getpgid((pid_t)pid) >= 0 || errno != ESRCH);
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0)
        read_status_line(line, process);
    free(line);
    fclose(file);
    return true;
}

/* Descent alone would not do: as a container's first process, the supervisor adopts orphans. */
bool host_process_is_daemons(const struct host_process *process)
{
    if (!starts_with(process->program, "xpud-") || process->uid != geteuid())
        return false;
    struct host_process ancestor;
    uint32_t pid = process->parent;
    for (int i = 0; i < MOST_GENERATIONS && pid != (uint32_t)getppid(); i++)
        pid = host_process_read(pid, &ancestor) ? ancestor.parent : 0;
    return pid == (uint32_t)getppid();
}

static bool has_gpu_open(uint32_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/fd", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));) {
        char target[16] = "";
        found = readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
                (starts_with(target, "/dev/nvidia") || starts_with(target, "/dev/dri/"));
    }
    closedir(folder);
    return found;
}

bool host_process_id_is_local(uint32_t pid)
{
    struct stat namespace;
    return (stat("/proc/self/ns/pid", &namespace) == 0 &&
            namespace.st_ino == FIRST_PID_NAMESPACE) ||
           has_gpu_open(pid);
}
