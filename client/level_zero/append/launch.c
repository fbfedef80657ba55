/* Launches, and indirect launches, whose numbers of groups are read when their turn has come. */
#include "client/level_zero/module/launch.h"

#include <stdlib.h>
#include <string.h>

#include "client/level_zero/append/range.h"

struct launch_command {
    struct list_command base;
    /* For an indirect launch: the groups of each kernel, and perhaps how many kernels to launch. */
    const ze_group_count_t *groups;
    const uint32_t *count_to_launch;
    xpud_arg *joined_args; /* those of all the launches, if there are several */
    uint32_t count;
    struct kernel_launch *launches[];
};

static xpud_status submit_kernel(const struct kernel_launch *launch, const xpud_range *range,
                                 xpud_queue *queue, xpud_event *job)
{
    return xpud_launch_with(queue, launch->code, range, &launch->options, launch->args,
                            launch->arg_count, job);
}

static xpud_status submit_direct(struct list_command *command, xpud_queue *queue, xpud_event *job)
{
    const struct kernel_launch *launch =
        CONTAINER_OF(command, struct launch_command, base)->launches[0];
    return submit_kernel(launch, &launch->range, queue, job);
}

static xpud_status submit_indirect(struct list_command *command, xpud_queue *queue, xpud_event *job)
{
    struct launch_command *all = CONTAINER_OF(command, struct launch_command, base);
    uint32_t count = all->count;
    xpud_status status = XPUD_OK;
    if (all->count_to_launch)
        status = xpud_copy(queue, &count, all->count_to_launch, sizeof count, job);
    for (uint32_t i = 0; i < MIN(count, all->count) && status == XPUD_OK; i++) {
        ze_group_count_t groups;
        status = xpud_copy(queue, &groups, &all->groups[i], sizeof groups, job);
        if (status != XPUD_OK)
            break;
        xpud_range range = all->launches[i]->range;
        range.global[0] = (uint64_t)range.local[0] * groups.groupCountX;
        range.global[1] = (uint64_t)range.local[1] * groups.groupCountY;
        range.global[2] = (uint64_t)range.local[2] * groups.groupCountZ;
        range.dimensions = MAX(range.dimensions, groups.groupCountZ != 1   ? 3U
                                                 : groups.groupCountY != 1 ? 2U
                                                                           : 1U);
        status = submit_kernel(all->launches[i], &range, queue, job);
    }
    return status;
}

static void release_launches(struct list_command *command)
{
    struct launch_command *all = CONTAINER_OF(command, struct launch_command, base);
    for (uint32_t i = 0; i < all->count; i++)
        kernel_launch_free(all->launches[i]);
    free(all->joined_args);
}

/* Tells migration which blocks the kernels are given. False if malloc fails. */
static bool describe_access(struct launch_command *all)
{
    struct migration_access *access = &all->base.runtime.access;
    access->is_kernel = true;
    for (uint32_t i = 0; i < all->count; i++)
        access->arg_count += all->launches[i]->arg_count;
    if (access->arg_count == 0)
        return true;
    if (all->count == 1) {
        access->args = all->launches[0]->args;
        return true;
    }
    xpud_arg *end = calloc(access->arg_count, sizeof *end);
    access->args = all->joined_args = end;
    for (uint32_t i = 0; end && i < all->count; i++)
        end = mempcpy(end, all->launches[i]->args, all->launches[i]->arg_count * sizeof *end);
    return end != NULL;
}

/* Makes a command with the kernels' present arguments. */
static ze_result_t capture_launches(const struct append_call *call, uint32_t count,
                                    const ze_kernel_handle_t *kernels,
                                    const ze_group_count_t *groups, struct launch_command **made)
{
    struct launch_command *all =
        append_new_command(call, sizeof *all + count * sizeof(struct kernel_launch *));
    *made = NULL;
    if (!all)
        return result_no_memory();
    all->base.release = release_launches;
    ze_result_t result = ZE_RESULT_SUCCESS;
    while (all->count < count && !result) {
        result = kernel_launch_new(kernels[all->count], call->list->context->backing, groups,
                                   &all->launches[all->count]);
        all->count += !result;
    }
    if (!result && !describe_access(all))
        result = result_no_memory();
    if (result)
        list_command_unref(&all->base);
    else
        *made = all;
    return result;
}

ze_result_t zeCommandListAppendLaunchKernel(ze_command_list_handle_t hCommandList,
                                            ze_kernel_handle_t hKernel,
                                            const ze_group_count_t *pLaunchFuncArgs,
                                            ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                            ze_event_handle_t *phWaitEvents)
{
    struct append_call call = {hCommandList, hSignalEvent, numWaitEvents, phWaitEvents};
    ze_result_t result = append_check(&call);
    if (result || !pLaunchFuncArgs)
        return result ? result : result_null_pointer();
    struct launch_command *command;
    result = capture_launches(&call, 1, &hKernel, pLaunchFuncArgs, &command);
    if (!command)
        return result;
    command->base.submit = submit_direct;
    return append_command(&call, &command->base);
}

/* The call has been checked. `count_to_launch` is NULL to launch all. */
static ze_result_t append_indirect(const struct append_call *call, uint32_t count,
                                   const ze_kernel_handle_t *kernels,
                                   const uint32_t *count_to_launch, const ze_group_count_t *groups)
{
    bool plain;
    ze_result_t result = range_check(call->list->context, groups, count * sizeof *groups,
                                     "the numbers of groups", &plain);
    if (result)
        return result;
    struct launch_command *command;
    result = capture_launches(call, count, kernels, &(ze_group_count_t){1, 1, 1}, &command);
    if (!command)
        return result;
    command->groups = groups;
    command->count_to_launch = count_to_launch;
    struct migration_range *read = command->base.runtime.access.ranges;
    read[0] = (struct migration_range){.start = groups, .size = count * sizeof *groups};
    if (count_to_launch)
        read[1] = (struct migration_range){.start = count_to_launch, .size = sizeof(uint32_t)};
    command->base.submit = submit_indirect;
    command->base.runtime.start = RUNTIME_START_AFTER_ALL;
    command->base.runtime.blocks = true;
    return append_command(call, &command->base);
}

ze_result_t zeCommandListAppendLaunchKernelIndirect(ze_command_list_handle_t hCommandList,
                                                    ze_kernel_handle_t hKernel,
                                                    const ze_group_count_t *pLaunchArgumentsBuffer,
                                                    ze_event_handle_t hSignalEvent,
                                                    uint32_t numWaitEvents,
                                                    ze_event_handle_t *phWaitEvents)
{
    struct append_call call = {hCommandList, hSignalEvent, numWaitEvents, phWaitEvents};
    ze_result_t result = append_check(&call);
    return result ? result : append_indirect(&call, 1, &hKernel, NULL, pLaunchArgumentsBuffer);
}

ze_result_t zeCommandListAppendLaunchMultipleKernelsIndirect(
    ze_command_list_handle_t hCommandList, uint32_t numKernels, ze_kernel_handle_t *phKernels,
    const uint32_t *pCountBuffer, const ze_group_count_t *pLaunchArgumentsBuffer,
    ze_event_handle_t hSignalEvent, uint32_t numWaitEvents, ze_event_handle_t *phWaitEvents)
{
    struct append_call call = {hCommandList, hSignalEvent, numWaitEvents, phWaitEvents};
    ze_result_t result = append_check(&call);
    if (result || !phKernels)
        return result ? result : result_null_pointer();
    bool plain;
    result = range_check(hCommandList->context, pCountBuffer, sizeof *pCountBuffer,
                         "the number of kernels", &plain);
    return result ? result
                  : append_indirect(&call, numKernels, phKernels, pCountBuffer,
                                    pLaunchArgumentsBuffer);
}
