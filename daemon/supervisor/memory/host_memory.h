/* How much RAM the daemon's machine has, or its container. */
#pragma once

#include <stdint.h>

/* The machine's RAM, or the limit of the daemon's cgroup if that is less. It is read only once. */
uint64_t host_memory_bytes(void);

/*
 * The lowest limit of a process's cgroup and of those above it, or UINT64_MAX. `membership` is the
 * process's file "cgroup" in /proc, and `mount` is where cgroups are mounted.
 */
uint64_t host_memory_cgroup_limit(const char *membership, const char *mount);
