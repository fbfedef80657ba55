/* What /proc says of the daemon's processes, and killing one with no risk of hitting another. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Zero where /proc does not tell, as for a process that has just ended. */
struct process_usage {
    uint64_t resident_bytes;
    uint64_t private_bytes; /* resident, without files and shared memory, and so without slabs */
    uint64_t descriptors;
};

struct process_usage process_usage(pid_t pid);

/* Adds that of a process and its descendants, since a sandbox is several processes. */
void process_add_tree_usage(pid_t root, struct process_usage *sum);

/* False, and nothing is sent, unless it is a descendant of `ancestor`. */
bool process_kill_descendant(pid_t pid, pid_t ancestor);
