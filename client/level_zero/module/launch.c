#include "client/level_zero/module/launch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/level_zero/module/kernel.h"

static ze_result_t check_arguments(ze_kernel_handle_t kernel)
{
    const xpud_kernel_info *info = kernel->info;
    for (uint32_t i = 0; i < info->param_count; i++) {
        if (!kernel->arguments[i].is_set)
            return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                               "the argument at index %u (%s) has not been set, in kernel %s", i,
                               info->params[i]->type_name, info->name);
    }
    uint64_t needed = kernel_local_bytes(kernel);
    if (needed <= kernel->device->local_mem_size)
        return ZE_RESULT_SUCCESS;
    return result_fail(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
                       "the device has %" PRIu64 " bytes of local memory, but a work-group needs "
                       "%" PRIu64 " in kernel %s",
                       kernel->device->local_mem_size, needed, info->name);
}

/* The API has no number of dimensions, so a launch has as many as it uses. */
static ze_result_t plan_range(ze_kernel_handle_t kernel, const ze_group_count_t *groups,
                              xpud_range *range)
{
    const uint32_t counts[3] = {groups->groupCountX, groups->groupCountY, groups->groupCountZ};
    range->dimensions = 1;
    for (uint32_t axis = 0; axis < 3; axis++) {
        uint32_t limit = kernel->device->max_work_groups[axis];
        if (counts[axis] > limit)
            return result_fail(ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
                               "%u work-groups in %c are over the device's limit of %u",
                               counts[axis], "xyz"[axis], limit);
        range->local[axis] = kernel->group[axis];
        range->global[axis] = (uint64_t)counts[axis] * kernel->group[axis];
        if (range->global[axis] != 1 || kernel->offset[axis] != 0)
            range->dimensions = axis + 1;
    }
    return ZE_RESULT_SUCCESS;
}

static xpud_arg capture_argument(ze_kernel_handle_t kernel, uint32_t index, const uint8_t *values)
{
    const xpud_param_info *param = kernel->info->params[index];
    const struct kernel_argument *argument = &kernel->arguments[index];
    if (param->kind == XPUD_ARG_LOCAL)
        return xpud_arg_local(argument->local_size);
    if (param->kind != XPUD_ARG_POINTER)
        return xpud_arg_bytes(values + argument->offset, param->size);
    void *pointer;
    memcpy(&pointer, values + argument->offset, sizeof pointer);
    return xpud_arg_pointer(pointer);
}

ze_result_t kernel_launch_new(ze_kernel_handle_t kernel, xpud_context *context,
                              const ze_group_count_t *groups, struct kernel_launch **launch)
{
    if (!handle_is(kernel, HANDLE_KERNEL))
        return result_bad_handle();
    if (kernel->module->context->backing != context)
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                           "the command list is of another context than kernel %s",
                           kernel->info->name);
    xpud_range range;
    ze_result_t result = check_arguments(kernel);
    result = result ? result : plan_range(kernel, groups, &range);
    if (result)
        return result;

    /* SYCL lets a kernel capture any pointer, as long as it does not follow it. */
    uint32_t count = kernel->info->param_count;
    struct kernel_launch *made =
        malloc(sizeof *made + count * sizeof *made->args + kernel->value_bytes);
    if (!made)
        return result_no_memory();
    *made = (struct kernel_launch){
        .module = handle_ref(kernel->module),
        .code = kernel->code,
        .range = range,
        .options = {.struct_size = sizeof made->options,
                    .global_offset = {kernel->offset[0], kernel->offset[1], kernel->offset[2]},
                    .allow_stray_pointers = true},
        .arg_count = count,
    };
    const uint8_t *values = memcpy(&made->args[count], kernel->values, kernel->value_bytes);
    for (uint32_t i = 0; i < count; i++)
        made->args[i] = capture_argument(kernel, i, values);
    *launch = made;
    return ZE_RESULT_SUCCESS;
}

void kernel_launch_free(struct kernel_launch *launch)
{
    if (launch)
        handle_unref(launch->module);
    free(launch);
}
