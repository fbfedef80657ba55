/* xpuctl buffers: lists and removes named buffers. */
#pragma once

#include "client/xpuctl/command.h"

extern const struct command buffers_command;
