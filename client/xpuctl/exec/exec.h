/* xpuctl exec: runs an OpenCL program on xpud. */
#pragma once

#include "client/xpuctl/base/command.h"

extern const struct cli_command exec_command;
