#include "proto/base/prefix.h"

#include <stdio.h>
#include <string.h>

#include "proto/base/util.h"

/* Every prefix has this folder, and no folder between it and a program does. */
#define LANDMARK "libexec/xpud"
#define MAX_DEPTH 5

bool prefix_path(const char *relative, char path[PATH_MAX], struct failure *failure)
{
    char folder[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", folder, sizeof folder - 1);
    if (length < 0)
        return fail_errno(failure, "cannot read /proc/self/exe");
    folder[length] = '\0';

    char *slash;
    for (int depth = 0; depth < MAX_DEPTH && (slash = strrchr(folder, '/')); depth++) {
        *slash = '\0';
        if (snprintf(path, PATH_MAX, "%s/" LANDMARK, folder) < PATH_MAX &&
            access(path, F_OK) == 0 &&
            snprintf(path, PATH_MAX, "%s/%s", folder, relative) < PATH_MAX)
            return true;
    }
    return fail(failure, NOT_FOUND, "cannot find %s: no folder above this program has " LANDMARK,
                relative);
}

bool prefix_find(char prefix[PATH_MAX])
{
    struct failure ignored;
    if (!prefix_path("", prefix, &ignored))
        return false;
    prefix[strlen(prefix) - 1] = '\0'; /* drops the trailing slash */
    return true;
}
