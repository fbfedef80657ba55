/* xpuctl jobs: lists recorded jobs. */
#pragma once

#include "client/xpuctl/base/command.h"

extern const struct cli_command jobs_command;
