#include "daemon/cpu_driver/event.h"

#include <stdlib.h>

#include "daemon/cpu_driver/device.h"
#include "daemon/cpu_driver/scheduler.h"
#include "proto/base/util.h"

struct event_pool {
    uint32_t capacity;
    bool has_timestamps;
    atomic_uint live_events;
};

static ze_result_t pool_create(UNUSED ze_context_handle_t context, const ze_event_pool_desc_t *desc,
                               UNUSED uint32_t device_count, UNUSED ze_device_handle_t *devices,
                               ze_event_pool_handle_t *handle)
{
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    if (desc->count == 0)
        return ZE_RESULT_ERROR_INVALID_SIZE;
    if (desc->flags & ~(ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP))
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    struct event_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    pool->capacity = desc->count;
    pool->has_timestamps = desc->flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
    *handle = (ze_event_pool_handle_t)pool;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t pool_destroy(ze_event_pool_handle_t handle)
{
    struct event_pool *pool = (struct event_pool *)handle;
    if (atomic_load(&pool->live_events) > 0)
        return ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
    free(pool);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t create(ze_event_pool_handle_t pool_handle, const ze_event_desc_t *desc,
                          ze_event_handle_t *handle)
{
    struct event_pool *pool = (struct event_pool *)pool_handle;
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    if (desc->index >= pool->capacity)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    struct event *event = calloc(1, sizeof *event);
    if (!event)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    event->pool = pool;
    atomic_fetch_add(&pool->live_events, 1);
    *handle = (ze_event_handle_t)event;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy(ze_event_handle_t handle)
{
    struct event *event = (struct event *)handle;
    if (scheduler_uses(event))
        return ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
    atomic_fetch_sub(&event->pool->live_events, 1);
    free(event);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t query_status(ze_event_handle_t handle)
{
    struct event *event = (struct event *)handle;
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    return atomic_load(&event->signalled) ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

ze_result_t event_wait(struct event *event, uint64_t timeout_ns)
{
    ze_result_t result = query_status((ze_event_handle_t)event);
    if (result != ZE_RESULT_NOT_READY || timeout_ns == 0)
        return result;
    return scheduler_wait(event, timeout_ns);
}

static ze_result_t host_synchronize(ze_event_handle_t handle, uint64_t timeout_ns)
{
    return event_wait((struct event *)handle, timeout_ns);
}

static ze_result_t host_signal(ze_event_handle_t handle)
{
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    scheduler_signal((struct event *)handle);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t host_reset(ze_event_handle_t handle)
{
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    scheduler_reset((struct event *)handle);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t query_timestamp(ze_event_handle_t handle, ze_kernel_timestamp_result_t *out)
{
    const struct event *event = (struct event *)handle;
    if (!event->pool->has_timestamps)
        return ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT;
    ze_result_t result = query_status(handle);
    if (result == ZE_RESULT_SUCCESS)
        *out = (ze_kernel_timestamp_result_t){.global = event->times, .context = event->times};
    return result;
}

void event_fill_pool_table(ze_event_pool_dditable_t *table)
{
    table->pfnCreate = pool_create;
    table->pfnDestroy = pool_destroy;
}

void event_fill_table(ze_event_dditable_t *table)
{
    table->pfnCreate = create;
    table->pfnDestroy = destroy;
    table->pfnHostSignal = host_signal;
    table->pfnHostSynchronize = host_synchronize;
    table->pfnQueryStatus = query_status;
    table->pfnHostReset = host_reset;
    table->pfnQueryKernelTimestamp = query_timestamp;
}
