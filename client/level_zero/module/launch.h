/*
 * A launch: a kernel's arguments, work-group and global offset as they were when it was appended to
 * a command list. It never changes, so a regular list may submit it many times, from any thread.
 */
#pragma once

#include <level_zero/ze_api.h>

#include "xpud.h"

struct kernel_launch {
    ze_module_handle_t module; /* a reference, which keeps `code` loaded */
    const xpud_kernel *code;
    xpud_range range;
    xpud_launch_options options;
    uint32_t arg_count;
    xpud_arg args[]; /* followed by the bytes of the arguments that are values */
};

/*
 * Captures a launch of `groups` work-groups, for a list whose jobs go to `context`. It checks all
 * that libxpud will check, so that a mistake is refused by the call that appends the launch.
 */
ze_result_t kernel_launch_new(ze_kernel_handle_t kernel, xpud_context *context,
                              const ze_group_count_t *groups, struct kernel_launch **launch);

/* Accepts NULL. Jobs that were submitted still run. */
void kernel_launch_free(struct kernel_launch *launch);
