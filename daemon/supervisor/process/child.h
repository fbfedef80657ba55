/* One of our helper programs, running in a process group of its own. */
#pragma once

#include <uv.h>

#include "daemon/ipc/channel.h"
#include "daemon/supervisor/process/child_output.h"
#include "daemon/supervisor/sandbox/sandbox.h"

struct child;

struct child_exit {
    bool success;
    bool timed_out;
    int signal;    /* or 0 */
    char text[96]; /* "exited with status 1", "was killed by SIGSEGV (Segmentation fault)" */
};

struct child_spec {
    const char *program;     /* under the prefix */
    const char *const *args; /* after the program's name; ends with NULL */
    const int *fds;          /* become 3, 4 and so on, and stay the caller's */
    size_t fd_count;
    struct confinement confinement;
    struct child_output_source output;
    bool needs_perfmon;  /* the child inherits CAP_PERFMON, if the daemon was given it */
    uint64_t timeout_ms; /* the child is killed after this time; 0 for never */
    /* Runs once, when every process of the child's sandbox has gone. The child is then freed. */
    void (*exited)(void *owner, const struct child_exit *exit);
    void *owner;
};

struct child *child_spawn(uv_loop_t *loop, const struct child_spec *spec, struct failure *failure);

/* As child_spawn, with a channel to the child at CHILD_SOCKET_FD in place of `spec->fds`. */
struct child *child_spawn_connected(uv_loop_t *loop, const struct child_spec *spec,
                                    const struct channel_ops *ops, struct channel **channel,
                                    struct failure *failure);

/* Gives a running child the `exited`, `owner` and `timeout_ms` of `spec`. The time starts now. */
void child_hand_over(struct child *child, const struct child_spec *spec);

/* Returns the program's process id on the host, or 0 while its sandbox is starting. */
int child_pid(const struct child *child);

/* Kills the child. If it is stuck in a driver and does not die, `exited` still runs soon. */
void child_kill(struct child *child);

/* Asks the child to exit, and kills it a little later if it has not. */
void child_terminate(struct child *child);

/* As child_terminate, but `exited` is never called. Accepts NULL. */
void child_abandon(struct child *child);
