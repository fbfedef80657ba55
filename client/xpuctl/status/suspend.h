/* xpuctl suspend and resume: move a tenant's device memory to the host, and back. */
#pragma once

#include "client/xpuctl/base/command.h"

extern const struct cli_command suspend_command;
extern const struct cli_command resume_command;
