/*
 * uv_get_constrained_memory would not do: before libuv 1.45 it knows no cgroups of version 2, and
 * it never looks at the limit of a slice above the service.
 */
#include "daemon/supervisor/memory/host_memory.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

static const struct hierarchy {
    const char *controllers; /* as the membership file has them, between its colons */
    const char *folder;
    const char *limit_file;
} hierarchies[] = {
    {"::", "", "memory.max"},
    {":memory:", "/memory", "memory.limit_in_bytes"},
};

/* The file says "max" if there is no limit. */
static uint64_t read_limit(const char *path)
{
    char text[32] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return UINT64_MAX;
    uint64_t limit = fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : 0;
    fclose(file);
    return limit > 0 ? limit : UINT64_MAX;
}

/* Returns the lowest limit of a cgroup and its ancestors. This overwrites `cgroup`. */
static uint64_t lowest_limit(const char *mount, const struct hierarchy *hierarchy, char *cgroup)
{
    uint64_t lowest = UINT64_MAX;
    for (char *end = cgroup + strcspn(cgroup, "\n"); end; end = strrchr(cgroup, '/')) {
        char path[PATH_MAX];
        *end = '\0';
        snprintf(path, sizeof path, "%s%s%s/%s", mount, hierarchy->folder, cgroup,
                 hierarchy->limit_file);
        uint64_t limit = read_limit(path);
        lowest = MIN(lowest, limit);
    }
    return lowest;
}

uint64_t host_memory_cgroup_limit(const char *membership, const char *mount)
{
    uint64_t lowest = UINT64_MAX;
    FILE *file = fopen(membership, "re");
    if (!file)
        return lowest;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *rest = line + strcspn(line, ":");
        for (size_t i = 0; i < LENGTH(hierarchies); i++) {
            size_t length = strlen(hierarchies[i].controllers);
            if (strncmp(rest, hierarchies[i].controllers, length) != 0)
                continue;
            uint64_t limit = lowest_limit(mount, &hierarchies[i], rest + length);
            lowest = MIN(lowest, limit);
        }
    }
    fclose(file);
    return lowest;
}

uint64_t host_memory_bytes(void)
{
    static uint64_t bytes;
    if (bytes == 0) {
        uint64_t limit = host_memory_cgroup_limit("/proc/self/cgroup", "/sys/fs/cgroup");
        uint64_t total = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
        bytes = MIN(total, limit);
    }
    return bytes;
}
