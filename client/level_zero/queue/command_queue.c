#include "client/level_zero/queue/command_queue.h"

#include <stdlib.h>

#include "client/level_zero/queue/fence.h"

static void queue_destroy(struct handle *handle)
{
    ze_command_queue_handle_t queue =
        CONTAINER_OF(handle, struct _ze_command_queue_handle_t, handle);
    engine_fini(&queue->engine);
    free(queue);
}

ze_result_t zeCommandQueueCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                 const ze_command_queue_desc_t *desc,
                                 ze_command_queue_handle_t *phCommandQueue)
{
    if (!phCommandQueue)
        return result_null_pointer();
    ze_command_queue_handle_t queue = malloc(sizeof *queue);
    if (!queue)
        return result_no_memory();
    ze_result_t result = engine_init(&queue->engine, hContext, hDevice, desc);
    if (result) {
        free(queue);
        return result;
    }
    handle_init(&queue->handle, HANDLE_COMMAND_QUEUE, queue_destroy);
    *phCommandQueue = queue;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandQueueDestroy(ze_command_queue_handle_t hCommandQueue)
{
    return handle_release(hCommandQueue, HANDLE_COMMAND_QUEUE);
}

ze_result_t zeCommandQueueGetOrdinal(ze_command_queue_handle_t hCommandQueue, uint32_t *pOrdinal)
{
    return HANDLE_ANSWER(hCommandQueue, HANDLE_COMMAND_QUEUE, pOrdinal, 0);
}

ze_result_t zeCommandQueueGetIndex(ze_command_queue_handle_t hCommandQueue, uint32_t *pIndex)
{
    return HANDLE_ANSWER(hCommandQueue, HANDLE_COMMAND_QUEUE, pIndex, hCommandQueue->engine.index);
}

ze_result_t zeCommandQueueSynchronize(ze_command_queue_handle_t hCommandQueue, uint64_t timeout)
{
    if (!handle_is(hCommandQueue, HANDLE_COMMAND_QUEUE))
        return result_bad_handle();
    return engine_wait(&hCommandQueue->engine, timeout);
}

ze_result_t zeFenceCreate(ze_command_queue_handle_t hCommandQueue, const ze_fence_desc_t *desc,
                          ze_fence_handle_t *phFence)
{
    if (!handle_is(hCommandQueue, HANDLE_COMMAND_QUEUE))
        return result_bad_handle();
    return fence_new(&hCommandQueue->engine, desc, phFence);
}
