#include "daemon/cpu_driver/sensors/sensor_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool join(char path[PATH_MAX], const char *folder, const char *name)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

int sensor_file_read(const char *path, const char *name, char *text, size_t capacity)
{
    char joined[PATH_MAX];
    text[0] = '\0';
    if (name && !join(joined, path, name))
        return ENAMETOOLONG;
    int fd = open(name ? joined : path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    ssize_t size = read(fd, text, capacity - 1);
    int error = size < 0 ? errno : 0;
    close(fd);
    text[size < 0 ? 0 : size] = '\0';
    return error;
}

bool sensor_parse_number(const char **text, int64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoll(*text, &end, 10);
    bool parsed = end != *text && errno == 0;
    *text = end;
    return parsed;
}

int sensor_file_read_number(const char *path, const char *name, int64_t *number)
{
    char text[32];
    const char *at = text;
    int error = sensor_file_read(path, name, text, sizeof text);
    if (error)
        return error;
    return sensor_parse_number(&at, number) && (*at == '\n' || *at == '\0') ? 0 : EINVAL;
}

int sensor_files_visit(const char *folder, const char *pattern, sensor_visit_fn *visit, void *data)
{
    char parent[PATH_MAX];
    if (!join(parent, folder, pattern))
        return ENAMETOOLONG;
    char *names = strrchr(parent, '/');
    *names++ = '\0';

    struct dirent **entries;
    int count = scandir(parent, &entries, NULL, alphasort);
    if (count < 0)
        return errno == ENOENT ? 0 : errno;
    int error = 0;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        if (!error && fnmatch(names, entries[i]->d_name, 0) == 0)
            error = join(path, parent, entries[i]->d_name) ? visit(path, data) : ENAMETOOLONG;
        free(entries[i]);
    }
    free(entries);
    return error;
}
