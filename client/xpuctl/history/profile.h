/* The part of xpuctl profile that another command uses. */
#pragma once

#include "client/xpuctl/base/command.h"
#include "client/xpuctl/history/filter.h"
#include "client/xpuctl/history/row_writer.h"

extern const struct cli_command profile_command;

/* What a profile had rows for. */
struct profile_rows {
    bool has_any;
    bool has_kernel;
};

/*
 * Asks the daemon that `options` name, and prints a profile by kernel on standard output. Of the
 * notes it gives only those on what is missing.
 */
bool profile_show_kernels(const struct cli_options *options, const struct filter *filter,
                          enum format format, struct profile_rows *rows, struct failure *failure);
