#include "daemon/cpu_driver/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/cpu_driver/context.h"
#include "daemon/cpu_driver/device.h"
#include "proto/base/util.h"
#include "proto/limits.h"

static void kernel_free(struct kernel *kernel)
{
    for (cl_uint i = 0; kernel->params && i < kernel->param_count; i++)
        free(kernel->params[i].value);
    free(kernel->params);
    if (kernel->checker)
        pocl.api->clReleaseKernel(kernel->checker);
    if (kernel->runner)
        pocl.api->clReleaseKernel(kernel->runner);
    free(kernel);
}

/* Before any argument is set, because those count as local memory too. */
static cl_int read_limits(struct kernel *kernel)
{
    const struct {
        cl_kernel_work_group_info name;
        void *value;
        size_t size;
    } readings[] = {
        {CL_KERNEL_COMPILE_WORK_GROUP_SIZE, kernel->required_group, sizeof kernel->required_group},
        {CL_KERNEL_WORK_GROUP_SIZE, &kernel->max_group_size, sizeof(size_t)},
        {CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, &kernel->group_multiple, sizeof(size_t)},
        {CL_KERNEL_LOCAL_MEM_SIZE, &kernel->local_bytes, sizeof(cl_ulong)},
    };
    cl_int error = CL_SUCCESS;
    for (size_t i = 0; i < LENGTH(readings) && error == CL_SUCCESS; i++)
        error = pocl.api->clGetKernelWorkGroupInfo(kernel->checker, pocl.device, readings[i].name,
                                                   readings[i].size, readings[i].value, NULL);
    return error;
}

/* Programs launch the largest group that a kernel reports, so it is a power of two if it can be. */
static void limit_group_to_stack(struct kernel *kernel)
{
    struct frame frame = program_frame(&kernel->module->program, kernel->name);
    kernel->private_bytes = frame_private_bytes(frame);
    uint64_t fitting = frame_max_items(frame);
    if (fitting >= kernel->max_group_size)
        return;
    const size_t *required = kernel->required_group;
    size_t power_of_two = 1;
    while (2 * power_of_two <= fitting)
        power_of_two *= 2;
    kernel->max_group_size = MAX(power_of_two, required[0] * required[1] * required[2]);
    kernel->group_multiple = MIN(kernel->group_multiple, power_of_two);
}

/* clGetKernelArgInfo need not answer for a binary, but a parameter shows what it accepts. */
static cl_int read_param(cl_kernel checker, cl_uint index, struct param *param)
{
    param->kind = PARAM_POINTER;
    cl_int error = pocl.api->clSetKernelArgSVMPointer(checker, index, NULL);
    if (error == CL_SUCCESS || error == CL_OUT_OF_HOST_MEMORY)
        return error;
    error = pocl.api->clSetKernelArg(checker, index, 1, NULL);
    param->kind = error == CL_SUCCESS ? PARAM_LOCAL : PARAM_VALUE;
    return CL_SUCCESS;
}

static cl_int kernel_init(struct kernel *kernel, const char *name)
{
    cl_int error;
    cl_program program = kernel->module->program.handle;
    kernel->checker = pocl.api->clCreateKernel(program, name, &error);
    if (error == CL_SUCCESS)
        kernel->runner = pocl.api->clCreateKernel(program, name, &error);
    if (error == CL_SUCCESS)
        error = read_limits(kernel);
    if (error == CL_SUCCESS)
        error = pocl.api->clGetKernelInfo(kernel->checker, CL_KERNEL_NUM_ARGS, sizeof(cl_uint),
                                          &kernel->param_count, NULL);
    if (error != CL_SUCCESS)
        return error;

    limit_group_to_stack(kernel);
    for (size_t i = 0; i < 3; i++)
        kernel->group[i] = MAX(kernel->required_group[i], 1);
    kernel->params = calloc(MAX(kernel->param_count, 1), sizeof *kernel->params);
    if (!kernel->params)
        return CL_OUT_OF_HOST_MEMORY;
    for (cl_uint i = 0; i < kernel->param_count && error == CL_SUCCESS; i++)
        error = read_param(kernel->checker, i, &kernel->params[i]);
    return error;
}

static ze_result_t create(ze_module_handle_t module, const ze_kernel_desc_t *desc,
                          ze_kernel_handle_t *handle)
{
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    struct kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    kernel->module = (struct module *)module;
    snprintf(kernel->name, sizeof kernel->name, "%s", desc->pKernelName);
    cl_int error = kernel_init(kernel, desc->pKernelName);
    if (error != CL_SUCCESS) {
        kernel_free(kernel);
        return error == CL_INVALID_KERNEL_NAME ? ZE_RESULT_ERROR_INVALID_KERNEL_NAME
                                               : pocl_result(error);
    }
    atomic_fetch_add(&kernel->module->live_kernels, 1);
    *handle = (ze_kernel_handle_t)kernel;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy(ze_kernel_handle_t handle)
{
    struct kernel *kernel = (struct kernel *)handle;
    if (atomic_load(&kernel->live_launches) > 0)
        return ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
    struct module *module = kernel->module;
    kernel_free(kernel);
    atomic_fetch_sub(&module->live_kernels, 1);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_properties(ze_kernel_handle_t handle, ze_kernel_properties_t *out)
{
    const struct kernel *kernel = (struct kernel *)handle;
    *out = (ze_kernel_properties_t){
        .stype = out->stype,
        .pNext = out->pNext,
        .numKernelArgs = kernel->param_count,
        .requiredGroupSizeX = (uint32_t)kernel->required_group[0],
        .requiredGroupSizeY = (uint32_t)kernel->required_group[1],
        .requiredGroupSizeZ = (uint32_t)kernel->required_group[2],
        /* The product of these two is how Level Zero states a kernel's largest group. */
        .maxSubgroupSize = 1,
        .maxNumSubgroups = (uint32_t)kernel->max_group_size,
        .localMemSize = (uint32_t)MIN(kernel->local_bytes, UINT32_MAX),
        .privateMemSize = (uint32_t)MIN(kernel->private_bytes, UINT32_MAX),
    };
    ze_kernel_preferred_group_size_properties_t *preferred =
        api_find_extension(out->pNext, ZE_STRUCTURE_TYPE_KERNEL_PREFERRED_GROUP_SIZE_PROPERTIES);
    if (preferred)
        preferred->preferredMultiple = (uint32_t)MAX(kernel->group_multiple, 1);
    return ZE_RESULT_SUCCESS;
}

bool kernel_group_fits(const struct kernel *kernel, const size_t group[3])
{
    for (size_t i = 0; i < 3; i++) {
        if (group[i] == 0 || group[i] > pocl.max_group_sides[i] ||
            (kernel->required_group[i] && group[i] != kernel->required_group[i]))
            return false;
    }
    return group[0] * group[1] * group[2] <= kernel->max_group_size;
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

static ze_result_t store_value(struct param *param, size_t size, const void *value)
{
    if (size != param->size) {
        void *resized = realloc(param->value, size);
        if (!resized)
            return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
        param->value = resized;
        param->size = size;
    }
    memcpy(param->value, value, size);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t set_pointer(struct kernel *kernel, struct param *param, size_t size,
                               const void *value)
{
    void *pointer = NULL;
    if (size != sizeof pointer)
        return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    if (value)
        memcpy(&pointer, value, sizeof pointer);
    if (pointer && !context_holds(kernel->module->context, pointer, 0))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    return store_value(param, sizeof pointer, &pointer);
}

static ze_result_t set_value(struct kernel *kernel, uint32_t index, size_t size, const void *value)
{
    struct param *param = &kernel->params[index];
    if (!value)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (size > LIMIT_ARG_BYTES)
        return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    if (size != param->size) {
        cl_int error = pocl.api->clSetKernelArg(kernel->checker, index, size, value);
        if (error == CL_INVALID_ARG_SIZE)
            return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
        if (error != CL_SUCCESS)
            return pocl_result(error);
    }
    return store_value(param, size, value);
}

static ze_result_t set_argument(ze_kernel_handle_t handle, uint32_t index, size_t size,
                                const void *value)
{
    struct kernel *kernel = (struct kernel *)handle;
    if (index == RANGE_EXTENSION_INDEX)
        return set_range(kernel, size, value);
    if (index >= kernel->param_count)
        return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
    if (size == 0)
        return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;

    struct param *param = &kernel->params[index];
    if (param->kind == PARAM_POINTER)
        return set_pointer(kernel, param, size, value);
    if (param->kind == PARAM_VALUE)
        return set_value(kernel, index, size, value);
    if (value)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (size > pocl.local_bytes)
        return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    param->size = size;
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
