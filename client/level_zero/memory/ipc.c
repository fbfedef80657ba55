/*
 * Memory that processes share. An IPC handle holds the name of one of the tenant's named buffers. A
 * block gets its name when it is first asked for a handle, and loses it when it is freed.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "client/level_zero/memory/memory.h"
#include "proto/base/util.h"

#define NAME_PREFIX "level-zero-"

/* Process ids repeat between containers, so names have a random part. A child makes its own. */
static uint64_t process_number(void)
{
    static _Atomic uint64_t random_part;
    uint64_t none = 0;
    uint64_t fresh;
    if (random_part == 0) {
        if (getrandom(&fresh, sizeof fresh, GRND_NONBLOCK) != sizeof fresh)
            fresh = unix_ns();
        atomic_compare_exchange_strong(&random_part, &none, fresh);
    }
    return random_part + (uint64_t)getpid();
}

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

    *pIpcHandle = (ze_ipc_mem_handle_t){0};
    snprintf(pIpcHandle->data, sizeof pIpcHandle->data, NAME_PREFIX "%016" PRIx64 "-%" PRIu64,
             process_number(), found.id);
    xpud_status status = xpud_buffer_publish_any(hContext->backing, found.base, pIpcHandle->data);
    /* If the name exists, an earlier call gave it to this block. */
    return context_report(hContext, status == XPUD_ERROR_EXISTS ? XPUD_OK : status);
}

static ze_result_t check_ipc_handle(ze_context_handle_t context, const ze_ipc_mem_handle_t *handle)
{
    if (!handle_is(context, HANDLE_CONTEXT))
        return result_bad_handle();
    if (strncmp(handle->data, NAME_PREFIX, strlen(NAME_PREFIX)) != 0 ||
        !memchr(handle->data, '\0', sizeof handle->data))
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                           "the IPC handle was not made by xpud's zeMemGetIpcHandle");
    return ZE_RESULT_SUCCESS;
}

/* A handle holds nothing of its own, and stays valid until its block is freed. */
ze_result_t zeMemPutIpcHandle(ze_context_handle_t hContext, ze_ipc_mem_handle_t handle)
{
    return check_ipc_handle(hContext, &handle);
}

ze_result_t zeMemOpenIpcHandle(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                               ze_ipc_mem_handle_t handle, UNUSED ze_ipc_memory_flags_t flags,
                               void **pptr)
{
    if (!pptr)
        return result_null_pointer();
    *pptr = NULL;
    size_t size = 0;
    ze_result_t result = context_check_device(hContext, hDevice);
    if (result == ZE_RESULT_SUCCESS)
        result = check_ipc_handle(hContext, &handle);
    if (result == ZE_RESULT_SUCCESS)
        result = context_open(hContext);
    if (result == ZE_RESULT_SUCCESS)
        result =
            context_report(hContext, xpud_buffer_open(hContext->backing, handle.data, pptr, &size));
    if (result != ZE_RESULT_SUCCESS)
        return result;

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
