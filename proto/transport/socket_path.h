/* The daemon's default paths: its socket, where clients look too, and a user's own files. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define SYSTEM_SOCKET_PATH "/run/xpud/xpud.sock"

/* A container gets this socket's folder as /run/xpud, so its clients find SYSTEM_SOCKET_PATH. */
#define SYSTEM_CONTAINER_SOCKET_PATH "/run/xpud/containers/xpud.sock"

/* $XDG_RUNTIME_DIR/xpud/xpud.sock, or else xpud.sock in the user's state folder. */
bool user_socket_path(char path[PATH_MAX]);

/* $XDG_STATE_HOME/xpud, or else ~/.local/state/xpud. False if there is no home. */
bool user_state_path(char path[PATH_MAX]);

/* $XDG_CONFIG_HOME/xpud/xpud.conf, or else under ~/.config. */
bool user_config_path(char path[PATH_MAX]);
