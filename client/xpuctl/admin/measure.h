#pragma once

#include "client/xpuctl/base/command.h"

extern const struct cli_command measure_command;
