/* xpuctl run: runs one kernel on .npy files. */
#pragma once

#include "client/xpuctl/command.h"

extern const struct command run_command;
