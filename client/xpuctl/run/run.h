/* xpuctl run: runs one kernel on .npy files. */
#pragma once

#include "client/xpuctl/base/command.h"

extern const struct cli_command run_command;
