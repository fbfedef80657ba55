/* xpuctl top: a live view of what devices, tenants and clients are doing. */
#pragma once

#include "client/xpuctl/base/command.h"

extern const struct cli_command top_command;
