/* xpuctl jobs: lists recorded jobs. */
#pragma once

#include "client/xpuctl/base/command.h"

extern const struct command jobs_command;
