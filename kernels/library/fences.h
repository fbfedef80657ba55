/* The fences that give a relaxed atomic operation the order that its caller asks for. */
#pragma once

#include "library.h"

HELPER void fence_in(memory_scope scope)
{
    if (scope == memory_scope_all_svm_devices)
        __xpud_fence_system();
    else if (scope == memory_scope_device)
        __xpud_fence_device();
    else if (scope != memory_scope_work_item)
        __xpud_fence_group();
}

HELPER void fence_before(memory_order order, memory_scope scope)
{
    if (order != memory_order_relaxed && order != memory_order_acquire)
        fence_in(scope);
}

HELPER void fence_after(memory_order order, memory_scope scope)
{
    if (order != memory_order_relaxed && order != memory_order_release)
        fence_in(scope);
}
