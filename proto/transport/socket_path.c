#include "proto/transport/socket_path.h"

#include <stdio.h>
#include <stdlib.h>

/* Joins a variable's value and `rest`. A relative value is ignored, as the XDG specification asks.
 */
static bool path_under(const char *variable, const char *rest, char path[PATH_MAX])
{
    const char *base = secure_getenv(variable);
    return base && base[0] == '/' && snprintf(path, PATH_MAX, "%s/%s", base, rest) < PATH_MAX;
}

bool user_state_path(char path[PATH_MAX])
{
    return path_under("XDG_STATE_HOME", "xpud", path) ||
           path_under("HOME", ".local/state/xpud", path);
}

bool user_socket_path(char path[PATH_MAX])
{
    char state[PATH_MAX];
    return path_under("XDG_RUNTIME_DIR", "xpud/xpud.sock", path) ||
           (user_state_path(state) && snprintf(path, PATH_MAX, "%s/xpud.sock", state) < PATH_MAX);
}

bool user_config_path(char path[PATH_MAX])
{
    return path_under("XDG_CONFIG_HOME", "xpud/xpud.conf", path) ||
           path_under("HOME", ".config/xpud/xpud.conf", path);
}
