/* xpuctl trace: writes recorded jobs as a trace for Perfetto. */
#pragma once

#include "client/xpuctl/command.h"

extern const struct command trace_command;
