#include "client/xpuctl/exec/preload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/base/prefix.h"

#define PRELOAD_LIBRARY "lib/xpud/libxpud-preload.so"

static bool has_discrete_device(const xpud_connection *connection)
{
    const xpud_device_info *info;
    for (uint32_t i = 0; i < xpud_device_count(connection); i++) {
        if (xpud_device_get_info(connection, i, &info) == XPUD_OK && info->is_discrete)
            return true;
    }
    return false;
}

/* Adds an item to the end of a variable's list, unless the list has it. */
static bool append_item(const char *name, const char *item, struct failure *failure)
{
    const char *list = getenv(name);
    if (!list)
        list = "";
    if (strstr(list, item))
        return true;
    char *longer;
    if (asprintf(&longer, "%s%s%s", list, list[0] ? ":" : "", item) < 0)
        return fail_no_memory(failure);
    bool ok = setenv(name, longer, 1) == 0 || fail_no_memory(failure);
    free(longer);
    return ok;
}

bool preload_pass(const xpud_connection *connection, struct failure *failure)
{
    const char *wanted = getenv("XPUD_MIGRATE");
    if (wanted && wanted[0] && strcmp(wanted, "0") != 0 && strcmp(wanted, "1") != 0)
        return fail(failure, INVALID_ARGUMENT, "XPUD_MIGRATE is '%s', not 0 or 1", wanted);
    if ((wanted && wanted[0] == '0') || !has_discrete_device(connection))
        return true;
    char path[PATH_MAX];
    if (!prefix_path(PRELOAD_LIBRARY, path, failure))
        return false;
    if (access(path, R_OK) < 0)
        return fail_errno(failure, "cannot read %s", path);
    /* LD_PRELOAD cannot hold such a path. Shared memory then stays in host pages. */
    if (strpbrk(path, " :"))
        return true;
    /* AddressSanitizer refuses to start behind a preloaded library, unless it is told otherwise. */
    return append_item("LD_PRELOAD", path, failure) &&
           append_item("ASAN_OPTIONS", "verify_asan_link_order=0", failure);
}
