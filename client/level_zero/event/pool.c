#include "client/level_zero/event/pool.h"

#include <stdlib.h>

#define KNOWN_FLAGS                                             \
    (ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_IPC | \
     ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP)

static void pool_destroy(struct handle *handle)
{
    ze_event_pool_handle_t pool = CONTAINER_OF(handle, struct _ze_event_pool_handle_t, handle);
    xpud_counters_close(pool->counters);
    handle_unref(pool->context);
    free(pool);
}

static ze_event_pool_handle_t pool_new(ze_context_handle_t context, ze_event_pool_flags_t flags)
{
    ze_event_pool_handle_t pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    handle_init(&pool->handle, HANDLE_EVENT_POOL, pool_destroy);
    pool->context = handle_ref(context);
    pool->flags = flags;
    return pool;
}

static ze_result_t open_counters(ze_event_pool_handle_t pool)
{
    if (pool->count > XPUD_MAX_COUNTERS)
        return result_fail(ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
                           "a pool of %u events is larger than the limit of %d", pool->count,
                           XPUD_MAX_COUNTERS);
    ze_result_t result = context_open(pool->context);
    if (result)
        return result;
    xpud_status status = xpud_counters_open(pool->context->backing, pool->count, &pool->counters);
    if (status == XPUD_OK && pool->flags & ZE_EVENT_POOL_FLAG_IPC) {
        ipc_make_name(pool->name);
        status = xpud_counters_publish(pool->counters, pool->name);
    }
    return context_report(pool->context, status);
}

static ze_result_t check_description(const ze_event_pool_desc_t *desc, bool counter_based)
{
    if (desc->flags & ~KNOWN_FLAGS)
        return result_fail(ZE_RESULT_ERROR_INVALID_ENUMERATION, "unknown event pool flags 0x%x",
                           desc->flags);
    if (desc->count == 0)
        return result_fail(ZE_RESULT_ERROR_INVALID_SIZE, "an event pool needs at least one event");
    if (counter_based && desc->flags & ZE_EVENT_POOL_FLAG_IPC)
        return result_fail(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                           "processes cannot share counter-based events");
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventPoolCreate(ze_context_handle_t hContext, const ze_event_pool_desc_t *desc,
                              uint32_t numDevices, ze_device_handle_t *phDevices,
                              ze_event_pool_handle_t *phEventPool)
{
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    if (!desc || !phEventPool)
        return result_null_pointer();
    if (numDevices > 0 && !phDevices)
        return result_fail(ZE_RESULT_ERROR_INVALID_SIZE, "the list of devices is NULL");
    bool counter_based =
        api_find_extension(desc->pNext, ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC);
    ze_result_t result = check_description(desc, counter_based);
    for (uint32_t i = 0; i < numDevices && !result; i++)
        result = context_check_device(hContext, phDevices[i]);
    if (result)
        return result;

    ze_event_pool_handle_t pool = pool_new(hContext, desc->flags);
    if (!pool)
        return result_no_memory();
    pool->count = desc->count;
    result = counter_based ? ZE_RESULT_SUCCESS : open_counters(pool);
    if (result)
        pool_destroy(&pool->handle);
    else
        *phEventPool = pool;
    return result;
}

ze_result_t zeEventPoolDestroy(ze_event_pool_handle_t hEventPool)
{
    return handle_release(hEventPool, HANDLE_EVENT_POOL);
}

ze_result_t zeEventPoolGetContextHandle(ze_event_pool_handle_t hEventPool,
                                        ze_context_handle_t *phContext)
{
    return HANDLE_ANSWER(hEventPool, HANDLE_EVENT_POOL, phContext, hEventPool->context);
}

ze_result_t zeEventPoolGetFlags(ze_event_pool_handle_t hEventPool, ze_event_pool_flags_t *pFlags)
{
    return HANDLE_ANSWER(hEventPool, HANDLE_EVENT_POOL, pFlags, hEventPool->flags);
}

/* ---- Sharing between processes ---- */

ze_result_t zeEventPoolGetIpcHandle(ze_event_pool_handle_t hEventPool,
                                    ze_ipc_event_pool_handle_t *phIpc)
{
    if (!handle_is(hEventPool, HANDLE_EVENT_POOL))
        return result_bad_handle();
    if (!phIpc)
        return result_null_pointer();
    if (!(hEventPool->flags & ZE_EVENT_POOL_FLAG_IPC))
        return result_fail(ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
                           "the event pool was created without ZE_EVENT_POOL_FLAG_IPC");
    return ipc_write_handle(phIpc->data, IPC_EVENT_POOL, hEventPool->name, hEventPool->flags);
}

/* A handle holds nothing: the name lasts as long as any process has the pool. */
ze_result_t zeEventPoolPutIpcHandle(ze_context_handle_t hContext,
                                    UNUSED ze_ipc_event_pool_handle_t hIpc)
{
    return handle_is(hContext, HANDLE_CONTEXT) ? ZE_RESULT_SUCCESS : result_bad_handle();
}

ze_result_t zeEventPoolOpenIpcHandle(ze_context_handle_t hContext, ze_ipc_event_pool_handle_t hIpc,
                                     ze_event_pool_handle_t *phEventPool)
{
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    if (!phEventPool)
        return result_null_pointer();
    ze_result_t result = context_open(hContext);
    if (result)
        return result;
    ze_event_pool_handle_t pool = pool_new(hContext, 0);
    if (!pool)
        return result_no_memory();
    pool->imported = true;
    result = ipc_read_handle(hIpc.data, IPC_EVENT_POOL, pool->name, &pool->flags);
    if (!result)
        result = context_report(
            hContext, xpud_counters_open_named(hContext->backing, pool->name, &pool->counters));
    if (result) {
        pool_destroy(&pool->handle);
        return result;
    }
    pool->count = xpud_counters_count(pool->counters);
    *phEventPool = pool;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventPoolCloseIpcHandle(ze_event_pool_handle_t hEventPool)
{
    return zeEventPoolDestroy(hEventPool);
}
