/* xpuctl top: a live view of what devices, tenants and clients are doing. */
#pragma once

#include "client/xpuctl/command.h"

extern const struct command top_command;
