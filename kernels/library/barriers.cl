/* Barriers and fences. */
#include "fences.h"

/* A barrier orders memory within its group by itself. */
HELPER void fence_beyond_group(cl_mem_fence_flags flags, memory_scope scope)
{
    if (flags & (CLK_GLOBAL_MEM_FENCE | CLK_IMAGE_MEM_FENCE) &&
        (scope == memory_scope_device || scope == memory_scope_all_svm_devices))
        fence_in(scope);
}

BUILTIN void barrier(cl_mem_fence_flags flags)
{
    __xpud_barrier();
}

BUILTIN void work_group_barrier(cl_mem_fence_flags flags)
{
    __xpud_barrier();
}

BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope)
{
    fence_beyond_group(flags, scope);
    __xpud_barrier();
    fence_beyond_group(flags, scope);
}

BUILTIN void sub_group_barrier(cl_mem_fence_flags flags)
{
    __xpud_sub_group_barrier();
}

BUILTIN void sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope)
{
    if (scope != memory_scope_sub_group)
        fence_in(scope);
    __xpud_sub_group_barrier();
    fence_beyond_group(flags, scope);
}

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order,
                                    memory_scope scope)
{
    if (order != memory_order_relaxed)
        fence_in(flags == CLK_LOCAL_MEM_FENCE ? memory_scope_work_group : scope);
}

/* Kernels rely on a global fence to order writes between work-groups, which OpenCL does not ask. */
#define FENCE(name)                                                               \
    BUILTIN void name(cl_mem_fence_flags flags)                                   \
    {                                                                             \
        atomic_work_item_fence(flags, memory_order_acq_rel, memory_scope_device); \
    }

FENCE(mem_fence)
FENCE(read_mem_fence)
FENCE(write_mem_fence)
