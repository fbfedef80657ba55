/* xpuctl jobs --running: the jobs and builds that have not ended. */
#pragma once

#include "client/xpuctl/history/filter.h"
#include "client/xpuctl/history/row_writer.h"
#include "client/xpuctl/output/report.h"

#define RUNNING_JOBS_HELP                                                                   \
    "With --running, those that have run longest come first. AGE counts from submission.\n" \
    "STATUS is running, waiting, or stopping: given up, and still on the device.\n\n"

/* `order` counts only if --sort was given. */
enum exit_status running_jobs_run(const struct cli_options *options, const struct filter *filter,
                                  Xpud__JobOrder order, enum format format);
