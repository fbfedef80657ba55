/* The entry points that tell what a pointer points to. */
#include "client/level_zero/memory/allocation.h"

/* Also finds a module's variables, which are device memory that has no record. */
static bool find_any_block(ze_context_handle_t context, const void *pointer,
                           struct allocation *found)
{
    if (allocation_find(context, pointer, found))
        return true;
    if (!context->backing)
        return false;
    xpud_pointer_info info = xpud_pointer_query(context->backing, pointer);
    *found = (struct allocation){.base = info.base,
                                 .size = info.size,
                                 .type = ZE_MEMORY_TYPE_DEVICE,
                                 .id = (uintptr_t)info.base,
                                 .has_device = true};
    return info.kind == XPUD_MEMORY_DEVICE;
}

ze_result_t zeMemGetAllocProperties(ze_context_handle_t hContext, const void *ptr,
                                    ze_memory_allocation_properties_t *pMemAllocProperties,
                                    ze_device_handle_t *phDevice)
{
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    if (!pMemAllocProperties)
        return result_null_pointer();
    struct allocation found;
    bool exists = find_any_block(hContext, ptr, &found);
    if (exists)
        API_FILL(pMemAllocProperties, .type = found.type, .id = found.id,
                 .pageSize = (uint64_t)getpagesize());
    else
        API_FILL(pMemAllocProperties, .type = ZE_MEMORY_TYPE_UNKNOWN);
    if (phDevice)
        *phDevice = exists && found.has_device ? hContext->device : NULL;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemGetAddressRange(ze_context_handle_t hContext, const void *ptr, void **pBase,
                                 size_t *pSize)
{
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    struct allocation found;
    if (!find_any_block(hContext, ptr, &found))
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                           "%p is in no allocation of this context", ptr);
    if (pBase)
        *pBase = found.base;
    if (pSize)
        *pSize = found.size;
    return ZE_RESULT_SUCCESS;
}

/* ---- Residency: all of a context's memory is always resident ---- */

ze_result_t zeContextMakeMemoryResident(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                        void *ptr, UNUSED size_t size)
{
    ze_result_t result = context_check_device(hContext, hDevice);
    return result == ZE_RESULT_SUCCESS ? zeMemGetAddressRange(hContext, ptr, NULL, NULL) : result;
}

ze_result_t zeContextEvictMemory(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                 void *ptr, size_t size)
{
    return zeContextMakeMemoryResident(hContext, hDevice, ptr, size);
}
