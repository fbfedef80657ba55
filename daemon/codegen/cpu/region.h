/* Copies one region of a kernel into a function of its own, which is a `region_fn`. */
#pragma once

#include "daemon/codegen/cpu/item_loop.h"

/* What the regions of one kernel share. */
struct kernel_plan {
    struct flow flow;
    struct kept_values kept;
    struct kernel_layout layout;
    const struct parallel_marks *marks;
    unsigned stamp; /* rises for each region and each block that is copied */
};

/* The values that cross the region's ends are left in variables, for mem2reg. */
LLVMValueRef region_build(struct kernel_plan *plan, unsigned point);
