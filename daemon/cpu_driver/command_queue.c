#include "daemon/cpu_driver/command_queue.h"

#include <stdlib.h>

#include "daemon/cpu_driver/command_list.h"
#include "daemon/cpu_driver/device.h"
#include "daemon/cpu_driver/scheduler.h"

struct command_queue {
    ze_context_handle_t context;
    struct stream *stream;
    atomic_uint live_fences;
};

/* An event of no pool, which a barrier signals after the lists. */
struct fence {
    struct event event;
    struct command_queue *queue;
};

static ze_result_t create(ze_context_handle_t context, UNUSED ze_device_handle_t device,
                          const ze_command_queue_desc_t *desc, ze_command_queue_handle_t *handle)
{
    struct command_queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    queue->context = context;
    ze_result_t result = stream_new(desc, &queue->stream);
    if (result == ZE_RESULT_SUCCESS)
        *handle = (ze_command_queue_handle_t)queue;
    else
        free(queue);
    return result;
}

static ze_result_t destroy(ze_command_queue_handle_t handle)
{
    struct command_queue *queue = (struct command_queue *)handle;
    if (atomic_load(&queue->live_fences) > 0 || !stream_is_idle(queue->stream))
        return ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
    stream_free(queue->stream);
    free(queue);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t execute_scripts(struct command_queue *queue, struct script *const *scripts,
                                   uint32_t count, struct fence *fence)
{
    struct command *last = NULL;
    if (fence) {
        last = command_new(COMMAND_BARRIER, (ze_event_handle_t)&fence->event, 0, NULL);
        if (!last)
            return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    }
    return stream_execute(queue->stream, scripts, count, last);
}

static ze_result_t execute(ze_command_queue_handle_t handle, uint32_t count,
                           ze_command_list_handle_t *lists, ze_fence_handle_t fence_handle)
{
    struct command_queue *queue = (struct command_queue *)handle;
    struct fence *fence = (struct fence *)fence_handle;
    if (count == 0)
        return ZE_RESULT_ERROR_INVALID_SIZE;
    if (fence && fence->queue != queue)
        return ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT;
    struct script **scripts = calloc(count, sizeof(struct script *));
    if (!scripts)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    bool valid = true;
    for (uint32_t i = 0; i < count && valid; i++) {
        scripts[i] = command_list_script(lists[i], queue->context);
        valid = scripts[i] != NULL;
    }
    ze_result_t result =
        valid ? execute_scripts(queue, scripts, count, fence) : ZE_RESULT_ERROR_INVALID_ARGUMENT;
    free(scripts);
    return result;
}

static ze_result_t synchronize(ze_command_queue_handle_t handle, uint64_t timeout_ns)
{
    return stream_wait(((struct command_queue *)handle)->stream, timeout_ns);
}

static ze_result_t fence_create(ze_command_queue_handle_t queue, const ze_fence_desc_t *desc,
                                ze_fence_handle_t *handle)
{
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    struct fence *fence = calloc(1, sizeof *fence);
    if (!fence)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    atomic_init(&fence->event.signalled, desc->flags & ZE_FENCE_FLAG_SIGNALED);
    fence->queue = (struct command_queue *)queue;
    atomic_fetch_add(&fence->queue->live_fences, 1);
    *handle = (ze_fence_handle_t)fence;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t fence_destroy(ze_fence_handle_t handle)
{
    struct fence *fence = (struct fence *)handle;
    if (scheduler_uses(&fence->event))
        return ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
    atomic_fetch_sub(&fence->queue->live_fences, 1);
    free(fence);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t fence_synchronize(ze_fence_handle_t handle, uint64_t timeout_ns)
{
    return event_wait(&((struct fence *)handle)->event, timeout_ns);
}

static ze_result_t fence_query_status(ze_fence_handle_t handle)
{
    return fence_synchronize(handle, 0);
}

static ze_result_t fence_reset(ze_fence_handle_t handle)
{
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    scheduler_reset(&((struct fence *)handle)->event);
    return ZE_RESULT_SUCCESS;
}

void command_queue_fill_table(ze_command_queue_dditable_t *table)
{
    table->pfnCreate = create;
    table->pfnDestroy = destroy;
    table->pfnExecuteCommandLists = execute;
    table->pfnSynchronize = synchronize;
}

void command_queue_fill_fence_table(ze_fence_dditable_t *table)
{
    table->pfnCreate = fence_create;
    table->pfnDestroy = fence_destroy;
    table->pfnHostSynchronize = fence_synchronize;
    table->pfnQueryStatus = fence_query_status;
    table->pfnReset = fence_reset;
}
