#include "daemon/cpu_driver/command_list.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/cpu_driver/context.h"
#include "daemon/cpu_driver/device.h"
#include "daemon/cpu_driver/knobs.h"
#include "daemon/cpu_driver/scheduler.h"

struct command_list {
    ze_context_handle_t context;
    struct stream *stream;
};

static ze_result_t create_immediate(ze_context_handle_t context, UNUSED ze_device_handle_t device,
                                    const ze_command_queue_desc_t *desc,
                                    ze_command_list_handle_t *handle)
{
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    if (desc->ordinal != 0 || desc->index >= pocl.threads)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (desc->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    struct command_list *list = calloc(1, sizeof *list);
    if (!list)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    list->context = context;
    ze_result_t result = stream_new(&list->stream);
    if (result == ZE_RESULT_SUCCESS)
        *handle = (ze_command_list_handle_t)list;
    else
        free(list);
    return result;
}

static ze_result_t destroy(ze_command_list_handle_t handle)
{
    struct command_list *list = (struct command_list *)handle;
    if (!stream_is_idle(list->stream))
        return ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
    stream_free(list->stream);
    free(list);
    return ZE_RESULT_SUCCESS;
}

/* An immediate list keeps nothing of a finished command, so an idle one is already as new. */
static ze_result_t reset(ze_command_list_handle_t handle)
{
    const struct command_list *list = (struct command_list *)handle;
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    return stream_is_idle(list->stream) ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
}

/* Owns the command, which is NULL if there was no memory for it. */
static ze_result_t append(ze_command_list_handle_t handle, struct command *command)
{
    const struct command_list *list = (struct command_list *)handle;
    return command ? stream_submit(list->stream, command) : ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

static ze_result_t append_barrier(ze_command_list_handle_t handle, ze_event_handle_t signal,
                                  uint32_t wait_count, ze_event_handle_t *waits)
{
    return append(handle, command_new(COMMAND_BARRIER, signal, wait_count, waits));
}

static ze_result_t append_launch(ze_command_list_handle_t handle, ze_kernel_handle_t kernel,
                                 const ze_group_count_t *groups, ze_event_handle_t signal,
                                 uint32_t wait_count, ze_event_handle_t *waits)
{
    struct launch *launch;
    ze_result_t result = launch_new(kernel, groups, &launch);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    struct command *command = command_new(COMMAND_LAUNCH, signal, wait_count, waits);
    if (command)
        command->launch = launch;
    else
        launch_free(launch);
    return append(handle, command);
}

/* Plain host memory is fine, but a range that starts in an allocation must end in it. */
static bool can_copy(const struct command_list *list, const void *pointer, size_t size)
{
    return pointer && (context_holds(list->context, pointer, size) ||
                       !context_holds(list->context, pointer, 1));
}

static ze_result_t append_copy(ze_command_list_handle_t handle, void *destination,
                               const void *source, size_t size, ze_event_handle_t signal,
                               uint32_t wait_count, ze_event_handle_t *waits)
{
    const struct command_list *list = (struct command_list *)handle;
    if (!can_copy(list, destination, size) || !can_copy(list, source, size))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    struct command *command = command_new(COMMAND_COPY, signal, wait_count, waits);
    if (command) {
        command->transfer.destination = destination;
        command->transfer.source = source;
        command->transfer.size = size;
    }
    return append(handle, command);
}

static ze_result_t append_fill(ze_command_list_handle_t handle, void *destination,
                               const void *pattern, size_t pattern_bytes, size_t size,
                               ze_event_handle_t signal, uint32_t wait_count,
                               ze_event_handle_t *waits)
{
    const struct command_list *list = (struct command_list *)handle;
    if (pattern_bytes == 0 || pattern_bytes > knobs.max_fill_pattern ||
        (pattern_bytes & (pattern_bytes - 1)) != 0)
        return ZE_RESULT_ERROR_INVALID_SIZE;
    if (!context_holds(list->context, destination, size))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    struct command *command = command_new(COMMAND_FILL, signal, wait_count, waits);
    if (command) {
        command->transfer.destination = destination;
        command->transfer.size = size;
        command->transfer.pattern_bytes = pattern_bytes;
        memcpy(command->transfer.pattern, pattern, pattern_bytes);
    }
    return append(handle, command);
}

void command_list_fill_table(ze_command_list_dditable_t *table)
{
    table->pfnCreateImmediate = create_immediate;
    table->pfnDestroy = destroy;
    table->pfnReset = reset;
    table->pfnAppendBarrier = append_barrier;
    table->pfnAppendMemoryCopy = append_copy;
    table->pfnAppendMemoryFill = append_fill;
    table->pfnAppendLaunchKernel = append_launch;
}
