/* exec's options --own-worker, --priority, --timeout and --memory. */
#pragma once

#include "client/link/process_limits.h"
#include "client/xpuctl/base/options.h"

/* Reads the limits that xpuctl has inherited, and tightens them by the options. */
bool program_limits_read(struct process_limits *limits, const struct cli_options *options,
                         struct failure *failure);

/* Puts the limits in the environment. All the program's processes share each budget of memory. */
bool program_limits_pass(const struct process_limits *limits, struct failure *failure);
