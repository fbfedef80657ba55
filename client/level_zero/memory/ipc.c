/*
 * Memory that processes share. An IPC handle holds the name of one of the tenant's named buffers. A
 * block gets its name when it is first asked for a handle, and loses it when it is freed.
 */
#include "client/level_zero/memory/memory.h"
#include "proto/base/util.h"

ze_result_t zeMemGetIpcHandle(ze_context_handle_t hContext, const void *ptr,
                              ze_ipc_mem_handle_t *pIpcHandle)
{
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    if (!ptr || !pIpcHandle)
        return result_null_pointer();
    struct allocation found;
    if (!allocation_find(hContext, ptr, &found) || found.type == ZE_MEMORY_TYPE_SHARED)
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                           "%p is in no host or device allocation of this context", ptr);
    ze_result_t result = context_check_lost(hContext);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    if (found.is_published)
        return ipc_write_handle(pIpcHandle->data, IPC_MEMORY, found.name, 0);

    char name[IPC_NAME_BYTES];
    ipc_make_name(name);
    allocation_agree_on_name(hContext, found.base, name);
    xpud_status status = xpud_buffer_publish_any(hContext->backing, found.base, name);
    /* If the name exists, an earlier call gave it to this block. */
    if (status != XPUD_OK && status != XPUD_ERROR_EXISTS)
        return context_report(hContext, status);
    allocation_note_published(hContext, found.base);
    return ipc_write_handle(pIpcHandle->data, IPC_MEMORY, name, 0);
}

/* A handle holds nothing of its own, and stays valid until its block is freed. */
ze_result_t zeMemPutIpcHandle(ze_context_handle_t hContext, ze_ipc_mem_handle_t handle)
{
    char name[IPC_NAME_BYTES];
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    return ipc_read_handle(handle.data, IPC_MEMORY, name, &(uint32_t){0});
}

ze_result_t zeMemOpenIpcHandle(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                               ze_ipc_mem_handle_t handle, UNUSED ze_ipc_memory_flags_t flags,
                               void **pptr)
{
    if (!pptr)
        return result_null_pointer();
    *pptr = NULL;
    char name[IPC_NAME_BYTES];
    size_t size = 0;
    ze_result_t result = context_check_device(hContext, hDevice);
    if (result == ZE_RESULT_SUCCESS)
        result = ipc_read_handle(handle.data, IPC_MEMORY, name, &(uint32_t){0});
    if (result == ZE_RESULT_SUCCESS)
        result = context_open(hContext);
    if (result == ZE_RESULT_SUCCESS)
        result = context_report(hContext, xpud_buffer_open(hContext->backing, name, pptr, &size));
    if (result != ZE_RESULT_SUCCESS)
        return result;
    context_prepare_for_copies(hContext);

    bool on_device = xpud_pointer_query(hContext->backing, *pptr).kind == XPUD_MEMORY_DEVICE;
    const struct allocation record = {
        .base = *pptr,
        .size = size,
        .type = on_device ? ZE_MEMORY_TYPE_DEVICE : ZE_MEMORY_TYPE_HOST,
        .has_device = on_device,
        .openings = 1,
    };
    return memory_record_block(hContext, &record, pptr);
}

ze_result_t zeMemCloseIpcHandle(ze_context_handle_t hContext, const void *ptr)
{
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    if (!ptr)
        return result_null_pointer();
    if (!allocation_remove(hContext, ptr, true))
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                           "%p was not opened by an IPC handle in this context", ptr);
    memory_free_block(hContext, (void *)ptr);
    return ZE_RESULT_SUCCESS;
}
