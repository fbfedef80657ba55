/* xpuctl buffers: lists and removes named buffers. */
#pragma once

#include "client/xpuctl/base/command.h"

extern const struct cli_command buffers_command;
