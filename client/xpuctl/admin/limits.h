/* xpuctl limits: the limits in force, and the use against them. */
#pragma once

#include "client/xpuctl/base/command.h"

extern const struct cli_command limits_command;
