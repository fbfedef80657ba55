#include "tests/bench/sides/ze_replayer.h"

#include <string.h>

bool ze_replayer_init(struct ze_replayer *replayer, ze_context_handle_t context,
                      ze_device_handle_t device, const ze_kernel_handle_t kernels[KERNEL_COUNT],
                      const struct bench_launch steps[RECORDED_LAUNCHES], struct failure *failure)
{
    const ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                           .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    const ze_command_list_desc_t list = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    const ze_fence_desc_t fence = {.stype = ZE_STRUCTURE_TYPE_FENCE_DESC};
    replayer->kernels = kernels;
    replayer->version = 1;
    memcpy(replayer->steps, steps, sizeof replayer->steps);
    ze_result_t result = ze.CommandQueue.pfnCreate(context, device, &queue, &replayer->queue);
    for (size_t i = 0; result == ZE_RESULT_SUCCESS && i < ZE_REPLAY_LISTS; i++) {
        result = ze.CommandList.pfnCreate(context, device, &list, &replayer->lists[i].handle);
        if (result == ZE_RESULT_SUCCESS)
            result = ze.Fence.pfnCreate(replayer->queue, &fence, &replayer->lists[i].fence);
    }
    return ze_check(result, "create a command queue and its lists", failure);
}

void ze_replayer_fini(struct ze_replayer *replayer)
{
    for (size_t i = 0; i < ZE_REPLAY_LISTS; i++) {
        if (replayer->lists[i].fence)
            ze.Fence.pfnDestroy(replayer->lists[i].fence);
        if (replayer->lists[i].handle)
            ze.CommandList.pfnDestroy(replayer->lists[i].handle);
    }
    if (replayer->queue)
        ze.CommandQueue.pfnDestroy(replayer->queue);
}

void ze_replayer_redirect(struct ze_replayer *replayer, uint32_t step, uint32_t *result)
{
    replayer->steps[step].result = result;
    replayer->version++;
}

static bool await_list(struct ze_replay_list *list, struct failure *failure)
{
    if (!list->running)
        return true;
    list->running = false;
    return ze_check(ze.Fence.pfnHostSynchronize(list->fence, UINT64_MAX), "wait", failure) &&
           ze_check(ze.Fence.pfnReset(list->fence), "reset a fence", failure);
}

static bool record_list(const struct ze_replayer *replayer, struct ze_replay_list *list,
                        struct failure *failure)
{
    if (!ze_check(ze.CommandList.pfnReset(list->handle), "reset a command list", failure))
        return false;
    for (size_t i = 0; i < RECORDED_LAUNCHES; i++) {
        const struct bench_launch *step = &replayer->steps[i];
        if (!ze_append_launch(list->handle, replayer->kernels[step->kernel], step, 1, NULL, NULL,
                              failure) ||
            !ze_check(ze.CommandList.pfnAppendBarrier(list->handle, NULL, 0, NULL),
                      "append a barrier", failure))
            return false;
    }
    list->version = replayer->version;
    return ze_check(ze.CommandList.pfnClose(list->handle), "close a command list", failure);
}

bool ze_replayer_submit(struct ze_replayer *replayer, struct failure *failure)
{
    struct ze_replay_list *list = &replayer->lists[replayer->submitted++ % ZE_REPLAY_LISTS];
    if (!await_list(list, failure) ||
        (list->version != replayer->version && !record_list(replayer, list, failure)))
        return false;
    list->running = ze_check(
        ze.CommandQueue.pfnExecuteCommandLists(replayer->queue, 1, &list->handle, list->fence),
        "execute a command list", failure);
    return list->running;
}

bool ze_replayer_wait(struct ze_replayer *replayer, struct failure *failure)
{
    for (size_t i = 0; i < ZE_REPLAY_LISTS; i++) {
        if (!await_list(&replayer->lists[i], failure))
            return false;
    }
    return true;
}
