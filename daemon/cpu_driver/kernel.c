#include "daemon/cpu_driver/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/cpu_driver/context.h"
#include "daemon/cpu_driver/device.h"
#include "daemon/cpu_driver/group/group_memory.h"
#include "proto/base/util.h"
#include "proto/limits.h"

static ze_result_t create(ze_module_handle_t module_handle, const ze_kernel_desc_t *desc,
                          ze_kernel_handle_t *handle)
{
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    struct cpu_module *module = (struct cpu_module *)module_handle;
    const struct kernel_code *code = program_find_kernel(&module->program, desc->pKernelName);
    if (!code)
        return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
    struct kernel *kernel = calloc(1, sizeof *kernel + code->param_count * sizeof(struct argument));
    if (!kernel)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    kernel->module = module;
    kernel->code = code;
    for (size_t axis = 0; axis < 3; axis++)
        kernel->group[axis] = MAX(code->required_group[axis], 1);
    atomic_fetch_add(&kernel->module->live_kernels, 1);
    *handle = (ze_kernel_handle_t)kernel;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy(ze_kernel_handle_t handle)
{
    struct kernel *kernel = (struct kernel *)handle;
    if (atomic_load(&kernel->live_launches) > 0)
        return ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
    struct cpu_module *module = kernel->module;
    for (uint32_t i = 0; i < kernel->code->param_count; i++)
        free(kernel->arguments[i].value);
    free(kernel);
    atomic_fetch_sub(&module->live_kernels, 1);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_properties(ze_kernel_handle_t handle, ze_kernel_properties_t *out)
{
    const struct kernel_code *code = ((struct kernel *)handle)->code;
    /* Level Zero can state the largest group only as a number of sub-groups. */
    uint64_t unit = code->max_group_size % code->sub_group_size ? 1 : code->sub_group_size;
    *out = (ze_kernel_properties_t){
        .stype = out->stype,
        .pNext = out->pNext,
        .numKernelArgs = (uint32_t)code->param_count,
        .requiredGroupSizeX = (uint32_t)code->required_group[0],
        .requiredGroupSizeY = (uint32_t)code->required_group[1],
        .requiredGroupSizeZ = (uint32_t)code->required_group[2],
        .maxSubgroupSize = (uint32_t)unit,
        .maxNumSubgroups = (uint32_t)(code->max_group_size / unit),
        .localMemSize = (uint32_t)MIN(code->local_bytes, UINT32_MAX),
        .privateMemSize = (uint32_t)MIN(code->private_bytes, UINT32_MAX),
    };
    ze_kernel_preferred_group_size_properties_t *preferred =
        api_find_extension(out->pNext, ZE_STRUCTURE_TYPE_KERNEL_PREFERRED_GROUP_SIZE_PROPERTIES);
    if (preferred)
        preferred->preferredMultiple = (uint32_t)MIN(VECTOR_ITEMS, code->max_group_size);
    return ZE_RESULT_SUCCESS;
}

bool kernel_group_fits(const struct kernel *kernel, const size_t group[3])
{
    for (size_t i = 0; i < 3; i++) {
        if (group[i] == 0 || group[i] > GROUP_MAX_ITEMS ||
            (kernel->code->required_group[i] && group[i] != kernel->code->required_group[i]))
            return false;
    }
    return group[0] * group[1] * group[2] <= kernel->code->max_group_size;
}

static ze_result_t set_group_size(ze_kernel_handle_t handle, uint32_t x, uint32_t y, uint32_t z)
{
    struct kernel *kernel = (struct kernel *)handle;
    size_t group[3] = {x, y, z};
    if (!kernel_group_fits(kernel, group))
        return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
    memcpy(kernel->group, group, sizeof group);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t set_global_offset(ze_kernel_handle_t handle, uint32_t x, uint32_t y, uint32_t z)
{
    struct kernel *kernel = (struct kernel *)handle;
    kernel->offset[0] = x;
    kernel->offset[1] = y;
    kernel->offset[2] = z;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t set_range(struct kernel *kernel, size_t size,
                             const struct range_extension *range)
{
    if (size != sizeof *range)
        return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    if (!range || range->dimensions > 3)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    kernel->range = *range;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t store_value(struct argument *argument, size_t size, const void *value)
{
    if (size != argument->size) {
        void *resized = realloc(argument->value, size);
        if (!resized)
            return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
        argument->value = resized;
        argument->size = size;
    }
    memcpy(argument->value, value, size);
    return ZE_RESULT_SUCCESS;
}

/* It takes any address, as Intel's recent drivers do. */
static ze_result_t set_pointer(struct argument *argument, size_t size, const void *value)
{
    void *pointer = NULL;
    if (size != sizeof pointer)
        return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    if (value)
        memcpy(&pointer, value, sizeof pointer);
    return store_value(argument, sizeof pointer, &pointer);
}

/* A vector of three may come without the padding that makes it as large as one of four. */
static bool value_fits(const struct param_code *param, size_t size)
{
    return size <= LIMIT_ARG_BYTES && (size == param->bytes || 4 * size == 3 * param->bytes);
}

static ze_result_t set_argument(ze_kernel_handle_t handle, uint32_t index, size_t size,
                                const void *value)
{
    struct kernel *kernel = (struct kernel *)handle;
    if (index == RANGE_EXTENSION_INDEX)
        return set_range(kernel, size, value);
    if (index >= kernel->code->param_count)
        return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
    if (size == 0)
        return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;

    const struct param_code *param = &kernel->code->params[index];
    struct argument *argument = &kernel->arguments[index];
    if (param->kind == PARAM_POINTER)
        return set_pointer(argument, size, value);
    if (param->kind == PARAM_VALUE && value)
        return value_fits(param, size) ? store_value(argument, size, value)
                                       : ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    if (param->kind != PARAM_LOCAL || value)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (size > GROUP_LOCAL_BYTES)
        return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    argument->size = size;
    return ZE_RESULT_SUCCESS;
}

/* Kernels reach all memory at all times, so there is nothing to make resident. */
static ze_result_t set_indirect_access(UNUSED ze_kernel_handle_t handle,
                                       ze_kernel_indirect_access_flags_t flags)
{
    ze_kernel_indirect_access_flags_t known = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST |
                                              ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE |
                                              ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
    return flags & ~known ? ZE_RESULT_ERROR_INVALID_ENUMERATION : ZE_RESULT_SUCCESS;
}

void kernel_fill_table(ze_kernel_dditable_t *table)
{
    table->pfnCreate = create;
    table->pfnDestroy = destroy;
    table->pfnSetGroupSize = set_group_size;
    table->pfnSetArgumentValue = set_argument;
    table->pfnSetIndirectAccess = set_indirect_access;
    table->pfnGetProperties = get_properties;
}

void kernel_fill_experimental_table(ze_kernel_exp_dditable_t *table)
{
    table->pfnSetGlobalOffsetExp = set_global_offset;
}
