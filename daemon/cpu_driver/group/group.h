/*
 * Runs one work-group, by calling its kernel's regions in turn; see daemon/cpu_code/kernel_code.h.
 *
 * While all work-items are at one point, one call takes them all to the next. Once they have
 * parted, each sub-group goes on by itself until its items have returned or wait at a barrier. When
 * all wait, all go on, whichever barrier each is at.
 */
#pragma once

#include "daemon/cpu_code/kernel_code.h"

/* Runs a group to its end, from the point that its first region returned. */
void group_continue(const struct kernel_code *kernel, struct group_context *context,
                    struct item_memory *memory, uint32_t point);

/* The context has everything but `items`. This is inline because many groups are tiny. */
static inline void group_run(const struct kernel_code *kernel, struct group_context *context,
                             struct item_memory *memory)
{
    uint32_t point = kernel->points[0].run(context, memory);
    if (point != POINT_RETURNED)
        group_continue(kernel, context, memory, point);
}
