/*
 * The name by which the daemon knows this process. For an interpreter that is its script's, as in
 * "train.py". Any other word of the command line may be a secret, so where the script cannot be
 * told for sure, the name stays the interpreter's.
 */
#pragma once

#include <stdio.h>

#include "proto/limits.h"

struct program_name {
    char text[LIMIT_NAME_BYTES + 1]; /* valid UTF-8 */
};

struct program_name program_name_get(void);

/*
 * Names a process by its command line, in which a NUL ends each word. `executed` is the path that
 * was given to execve. Returns an empty name if the process runs no script that can be told.
 */
struct program_name program_name_of_script(FILE *command_line, const char *executed);
