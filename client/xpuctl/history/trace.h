/* xpuctl trace: writes recorded jobs as a trace for Perfetto. */
#pragma once

#include "client/xpuctl/base/command.h"

extern const struct cli_command trace_command;
