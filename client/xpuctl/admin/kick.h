/* xpuctl kick: ends clients' connections. */
#pragma once

#include "client/xpuctl/base/command.h"

extern const struct cli_command kick_command;
