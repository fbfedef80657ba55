/* Finds the command that a command line names, checks its usage, and runs it. */
#pragma once

#include "client/xpuctl/base/command.h"

/* Runs a command line, and returns its exit status. `words` excludes the program's name. */
enum exit_status dispatch_command_line(char *const *words, size_t count);
