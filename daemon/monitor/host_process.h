/* What /proc says of a process that a driver has listed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A user with more groups counts as unknown, since a part of them could name the wrong tenant. */
#define HOST_PROCESS_GROUPS 256

struct host_process {
    char program[64];
    uint32_t parent;
    bool has_user;
    uint32_t uid;
    size_t group_count;
    uint32_t groups[HOST_PROCESS_GROUPS]; /* the primary one first */
};

/* False if the process has ended. One that /proc hides has no program, parent or user. */
bool host_process_read(uint32_t pid, struct host_process *process);

/* Whether the process is one of the programs that this monitor's supervisor has started. */
bool host_process_is_daemons(const struct host_process *process);

/*
 * Whether an id that a driver gave is known to be of this PID namespace. Depending on its version,
 * a driver gives the ids of the caller's namespace or of the machine's first.
 */
bool host_process_id_is_local(uint32_t pid);
