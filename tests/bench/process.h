/* Starting, watching and ending child processes, for the benchmark and the soak. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "proto/base/failure.h"

/* Runs argv[0], found on PATH. A descriptor of -1 is inherited. Returns 0 on failure. */
pid_t process_spawn(const char *const argv[], int input, int output, struct failure *failure);

/*
 * Like fork, but the child leads a process group and gets `last_signal` if this process ends.
 * Only for a process with one thread.
 */
pid_t process_fork_group(int last_signal, struct failure *failure);

/* Runs a program so, with all its output in a new file. Returns 0 on failure. */
pid_t process_start_service(const char *const argv[], const char *log, struct failure *failure);

/* The child stays unreaped, so that its id cannot go to another process. */
bool process_has_ended(pid_t pid);

/* Gives it so long to end, then kills it and any group that it leads. Returns its wait status. */
int process_end(pid_t pid, uint64_t patience_ns);

/* Copies the end of a log to standard error, to explain a failure. */
void process_show_log(const char *title, const char *log);

/* The number after a key such as "VmRSS:" in its status in /proc; 0 if it has gone. */
uint64_t process_status_number(pid_t pid, const char *key);

/* Whether it is `root` or a descendant of that. */
bool process_is_in_tree(pid_t pid, pid_t root);
