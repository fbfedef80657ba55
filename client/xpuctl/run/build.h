/* xpuctl build: compiles a source to a bundle. */
#pragma once

#include "client/xpuctl/base/command.h"

extern const struct cli_command build_command;
