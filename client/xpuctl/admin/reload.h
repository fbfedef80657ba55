/* xpuctl reload: has the daemon read its configuration again. */
#pragma once

#include "client/xpuctl/base/command.h"

extern const struct cli_command reload_command;
