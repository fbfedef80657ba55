#include "daemon/cpu_driver/command_list.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/cpu_driver/base/knobs.h"
#include "daemon/cpu_driver/context.h"
#include "daemon/cpu_driver/device.h"
#include "daemon/cpu_driver/scheduler.h"

struct command_list {
    ze_context_handle_t context;
    struct stream *stream; /* NULL for a regular list, which has the rest */
    struct script script;
    bool closed;
};

static struct command_list *list_new(ze_context_handle_t context)
{
    struct command_list *list = calloc(1, sizeof *list);
    if (list) {
        list->context = context;
        list_init(&list->script.commands);
    }
    return list;
}

static ze_result_t create(ze_context_handle_t context, UNUSED ze_device_handle_t device,
                          const ze_command_list_desc_t *desc, ze_command_list_handle_t *handle)
{
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    if (desc->commandQueueGroupOrdinal != 0)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    struct command_list *list = list_new(context);
    if (!list)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    *handle = (ze_command_list_handle_t)list;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t create_immediate(ze_context_handle_t context, UNUSED ze_device_handle_t device,
                                    const ze_command_queue_desc_t *desc,
                                    ze_command_list_handle_t *handle)
{
    struct command_list *list = list_new(context);
    if (!list)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    ze_result_t result = stream_new(desc, &list->stream);
    if (result == ZE_RESULT_SUCCESS)
        *handle = (ze_command_list_handle_t)list;
    else
        free(list);
    return result;
}

/* False if it is in use. An immediate list keeps nothing of a finished command. */
static bool empty(struct command_list *list)
{
    if (list->stream)
        return stream_is_idle(list->stream);
    if (scheduler_runs(&list->script))
        return false;
    while (!list_is_empty(&list->script.commands))
        command_free(CONTAINER_OF(list_shift(&list->script.commands), struct command, node));
    list->closed = false;
    return true;
}

static ze_result_t destroy(ze_command_list_handle_t handle)
{
    struct command_list *list = (struct command_list *)handle;
    if (!empty(list))
        return ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
    if (list->stream)
        stream_free(list->stream);
    free(list);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t reset(ze_command_list_handle_t handle)
{
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    return empty((struct command_list *)handle) ? ZE_RESULT_SUCCESS
                                                : ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
}

static ze_result_t close_list(ze_command_list_handle_t handle)
{
    struct command_list *list = (struct command_list *)handle;
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    list->closed = !list->stream;
    return ZE_RESULT_SUCCESS;
}

struct script *command_list_script(ze_command_list_handle_t handle, ze_context_handle_t context)
{
    struct command_list *list = (struct command_list *)handle;
    return list->closed && list->context == context ? &list->script : NULL;
}

/* Owns the command, which is NULL if there was no memory for it. */
static ze_result_t append(ze_command_list_handle_t handle, struct command *command)
{
    struct command_list *list = (struct command_list *)handle;
    if (!command)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    if (list->stream)
        return stream_submit(list->stream, command);
    if (list->closed || device_is_lost()) {
        command_free(command);
        return device_is_lost() ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_ERROR_INVALID_ARGUMENT;
    }
    command->script = &list->script;
    list_append(&list->script.commands, &command->node);
    return ZE_RESULT_SUCCESS;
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

/* A depth of 0 means two dimensions, and no use of the slice pitch. */
static struct region_side side_of(const void *base, const ze_copy_region_t *box, uint64_t row_pitch,
                                  uint64_t slice_pitch)
{
    uint64_t origin = box->originX + box->originY * row_pitch;
    if (box->depth > 0)
        origin += box->originZ * slice_pitch;
    return (struct region_side){(uintptr_t)base + origin, row_pitch, slice_pitch};
}

static bool can_copy_side(const struct command_list *list, const struct region *region,
                          const struct region_side *side)
{
    return can_copy(list, address_to_pointer(side->address), region_extent(region, side));
}

static ze_result_t append_copy_region(ze_command_list_handle_t handle, void *destination,
                                      const ze_copy_region_t *to, uint32_t to_row_pitch,
                                      uint32_t to_slice_pitch, const void *source,
                                      const ze_copy_region_t *from, uint32_t from_row_pitch,
                                      uint32_t from_slice_pitch, ze_event_handle_t signal,
                                      uint32_t wait_count, ze_event_handle_t *waits)
{
    const struct command_list *list = (struct command_list *)handle;
    const struct region region = {
        .row_bytes = from->width,
        .rows = from->height,
        .slices = MAX(from->depth, 1),
        .destination = side_of(destination, to, to_row_pitch, to_slice_pitch),
        .source = side_of(source, from, from_row_pitch, from_slice_pitch),
    };
    if (to->width != from->width || to->height != from->height || to->depth != from->depth ||
        from->width == 0 || from->height == 0 ||
        !can_copy_side(list, &region, &region.destination) ||
        !can_copy_side(list, &region, &region.source))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    struct command *command = command_new(COMMAND_COPY_REGION, signal, wait_count, waits);
    if (command)
        command->region = region;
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
    table->pfnCreate = create;
    table->pfnClose = close_list;
    table->pfnCreateImmediate = create_immediate;
    table->pfnDestroy = destroy;
    table->pfnReset = reset;
    table->pfnAppendBarrier = append_barrier;
    table->pfnAppendMemoryCopy = append_copy;
    table->pfnAppendMemoryCopyRegion = append_copy_region;
    table->pfnAppendMemoryFill = append_fill;
    table->pfnAppendLaunchKernel = append_launch;
}
