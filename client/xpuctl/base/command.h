/* Describes a command of xpuctl. Each command has a file of its own, and a line in dispatch.c. */
#pragma once

#include "client/xpuctl/base/options.h"
#include "client/xpuctl/output/report.h"

struct cli_command {
    const char *name;
    const char *summary;
    const char *synopsis; /* what follows the name */
    const char *details;  /* paragraphs for its help, or NULL */
    const char *examples;
    uint64_t options; /* the OPTION_BITs that it takes besides the common ones */
    size_t min_operands;
    size_t max_operands;
    enum exit_status (*run)(const struct cli_options *options);
};
