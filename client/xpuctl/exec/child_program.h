/*
 * Another program, run as a child in such a way that it cannot tell xpuctl is there.
 *
 * The program gets a terminal's signals directly, and xpuctl passes on those that other processes
 * send. So a signal sent to the whole process group can arrive twice. If xpuctl is killed, so is
 * the program.
 */
#pragma once

#include "proto/base/failure.h"

struct child_program_end {
    int status;       /* what a shell would report */
    bool interrupted; /* SIGINT ended the program */
};

/*
 * Looks for `words[0]` in $PATH unless it has a slash, runs it with no shell, and waits. On failure
 * the status is 127 if there is no such program, 126 if it cannot be run, or 1. Standard input and
 * output are the program's alone: afterwards xpuctl's own standard output is its standard error.
 */
bool child_program_run(char *const *words, struct child_program_end *end, struct failure *failure);

/*
 * Ends xpuctl by SIGINT if that ended the program. After a Ctrl-C a shell goes on with its script
 * or loop unless its child dies of the signal.
 */
void child_program_pass_on_interrupt(const struct child_program_end *end);
