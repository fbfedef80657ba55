/*
 * The first process of a sandbox, which starts the confined program and outlives it. bubblewrap's
 * own would not tell a signal from an exit status, pass SIGTERM on, or give the program's id.
 *
 * It is the supervisor's executable, run as: EXECUTABLE --sandbox-init SOCKET_FD [PROGRAM ARGS...]
 * The descriptors below SOCKET_FD are the program's. With no program it exits with 0.
 *
 * The socket carries packets. The supervisor sends a byte to have SIGTERM passed on. When it shuts
 * its end, or dies, everything in the sandbox is killed.
 */
#pragma once

#include "daemon/supervisor/sandbox/command.h"

/*
 * A report is an int. The first is this one, sent by the program's process so that the kernel
 * attaches its id as the host sees it. The second is its wait status, once every process is gone.
 */
#define SANDBOX_STARTED (-1)

/* Appends the command line above, up to PROGRAM. */
void sandbox_init_write(struct sandbox_command *command, const char *executable, int socket_fd);
