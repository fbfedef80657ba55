/*
 * Runs one work-group, by calling its kernel's regions in turn; see daemon/cpu_code/kernel_code.h.
 *
 * While all work-items are at one point, one call takes them all to the next. Once they have
 * parted, each sub-group goes on by itself until its items have returned or wait at a barrier. When
 * all wait, all go on, whichever barrier each is at.
 */
#pragma once

#include "daemon/cpu_code/kernel_code.h"

/* The context has everything but `items`. */
void group_run(const struct kernel_code *kernel, struct group_context *context,
               struct item_memory *memory);
