/*
 * The CPU's layer of the library. The CPU's pass replaces the primitives that are not defined here,
 * since they depend on how it runs a work-group.
 */
#include "library.h"

/* One thread runs all of a work-group's items, so they see each other's accesses in order. */
__attribute__((always_inline)) void __xpud_fence_group(void)
{
}

__attribute__((always_inline)) void __xpud_fence_device(void)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

__attribute__((always_inline)) void __xpud_fence_system(void)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}
