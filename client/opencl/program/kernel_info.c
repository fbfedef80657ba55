/* The queries about a kernel, its parameters, its work-groups and its sub-groups. */
#include <string.h>

#include "client/opencl/context/context.h"
#include "client/opencl/platform/answer.h"
#include "client/opencl/platform/device.h"
#include "client/opencl/program/kernel.h"
#include "client/opencl/program/program.h"
#include "proto/base/util.h"
#include "proto/limits.h"

cl_int clGetKernelInfo(cl_kernel kernel, cl_kernel_info param_name, size_t param_value_size,
                       void *param_value, size_t *param_value_size_ret)
{
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
    if (!object_is(kernel, OBJECT_KERNEL))
        return CL_INVALID_KERNEL;
    switch (param_name) {
    case CL_KERNEL_FUNCTION_NAME:
        return answer_text(answer, kernel->info->name);
    case CL_KERNEL_NUM_ARGS:
        return answer_uint(answer, kernel->info->param_count);
    case CL_KERNEL_REFERENCE_COUNT:
        return answer_uint(answer, kernel->object.user_refs);
    case CL_KERNEL_CONTEXT:
        return answer_pointer(answer, kernel->context);
    case CL_KERNEL_PROGRAM:
        return answer_pointer(answer, kernel->program);
    case CL_KERNEL_ATTRIBUTES:
        return answer_text(answer, kernel->info->attributes);
    default:
        return CL_INVALID_VALUE;
    }
}

static cl_kernel_arg_address_qualifier address_space(const xpud_param_info *param)
{
    if (param->kind == XPUD_ARG_LOCAL)
        return CL_KERNEL_ARG_ADDRESS_LOCAL;
    if (param->kind != XPUD_ARG_POINTER && param->kind != XPUD_ARG_IMAGE)
        return CL_KERNEL_ARG_ADDRESS_PRIVATE;
    return param->qualifiers & XPUD_PARAM_CONSTANT_SPACE ? CL_KERNEL_ARG_ADDRESS_CONSTANT
                                                         : CL_KERNEL_ARG_ADDRESS_GLOBAL;
}

static cl_kernel_arg_access_qualifier access_qualifier(const xpud_param_info *param)
{
    bool reads = param->qualifiers & XPUD_PARAM_IMAGE_READ;
    if (param->qualifiers & XPUD_PARAM_IMAGE_WRITE)
        return reads ? CL_KERNEL_ARG_ACCESS_READ_WRITE : CL_KERNEL_ARG_ACCESS_WRITE_ONLY;
    return reads ? CL_KERNEL_ARG_ACCESS_READ_ONLY : CL_KERNEL_ARG_ACCESS_NONE;
}

static cl_kernel_arg_type_qualifier type_qualifiers(const xpud_param_info *param)
{
    cl_kernel_arg_type_qualifier result = CL_KERNEL_ARG_TYPE_NONE;
    if (param->qualifiers & (XPUD_PARAM_CONST | XPUD_PARAM_CONSTANT_SPACE))
        result |= CL_KERNEL_ARG_TYPE_CONST;
    if (param->qualifiers & XPUD_PARAM_RESTRICT)
        result |= CL_KERNEL_ARG_TYPE_RESTRICT;
    if (param->qualifiers & XPUD_PARAM_VOLATILE)
        result |= CL_KERNEL_ARG_TYPE_VOLATILE;
    return result;
}

cl_int clGetKernelArgInfo(cl_kernel kernel, cl_uint arg_indx, cl_kernel_arg_info param_name,
                          size_t param_value_size, void *param_value, size_t *param_value_size_ret)
{
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
    if (!object_is(kernel, OBJECT_KERNEL))
        return CL_INVALID_KERNEL;
    if (arg_indx >= kernel->info->param_count)
        return CL_INVALID_ARG_INDEX;
    const xpud_param_info *param = kernel->info->params[arg_indx];
    switch (param_name) {
    case CL_KERNEL_ARG_ADDRESS_QUALIFIER:
        return answer_uint(answer, address_space(param));
    case CL_KERNEL_ARG_ACCESS_QUALIFIER:
        return answer_uint(answer, access_qualifier(param));
    case CL_KERNEL_ARG_TYPE_NAME:
        return answer_text(answer, param->type_name);
    case CL_KERNEL_ARG_TYPE_QUALIFIER:
        return answer_ulong(answer, type_qualifiers(param));
    case CL_KERNEL_ARG_NAME:
        if (kernel->hides_arg_names || !param->name[0])
            return CL_KERNEL_ARG_INFO_NOT_AVAILABLE;
        return answer_text(answer, param->name);
    default:
        return CL_INVALID_VALUE;
    }
}

/* Finds a device for which the kernel is built. NULL stands for its device, if it has only one. */
static bool find_device(cl_kernel kernel, cl_device_id device, cl_uint *index)
{
    cl_program program = kernel->program;
    *index = program->devices[0];
    bool found = device ? program_find_device(program, device, index) : program->device_count == 1;
    return found && kernel->on_device[*index].executable;
}

/* Gives the kernel's limits on a device, for which its code has to be made. */
static cl_int get_limits(cl_kernel kernel, cl_uint device, const xpud_kernel_info **info)
{
    const xpud_kernel *code = NULL;
    cl_int error = kernel_get_code(kernel, device, &code);
    *info = xpud_kernel_get_info(code);
    return error;
}

static cl_int answer_required_group(struct info_answer answer, const struct device_kernel *kernel)
{
    const uint32_t *group =
        xpud_module_get_signature(kernel->executable->module, kernel->index)->required_group;
    const size_t sizes[] = {group[0], group[1], group[2]};
    return answer_bytes(answer, sizes, sizeof sizes);
}

cl_ulong kernel_local_bytes(cl_kernel kernel, const xpud_kernel_info *info)
{
    cl_ulong arguments = 0;
    for (uint32_t i = 0; i < info->param_count; i++) {
        const struct kernel_arg *arg = &kernel->args[i];
        if (arg->kind != KERNEL_ARG_LOCAL)
            continue;
        if (arg->size > CL_ULONG_MAX / 2 / LIMIT_ARGS)
            return CL_ULONG_MAX;
        arguments = round_up(arguments, LOCAL_ARG_ALIGNMENT) + arg->size;
    }
    return info->local_bytes + arguments;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info param_name, size_t param_value_size,
                                void *param_value, size_t *param_value_size_ret)
{
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
    if (!object_is(kernel, OBJECT_KERNEL))
        return CL_INVALID_KERNEL;
    cl_uint index;
    if (!find_device(kernel, device, &index))
        return CL_INVALID_DEVICE;
    if (param_name == CL_KERNEL_COMPILE_WORK_GROUP_SIZE)
        return answer_required_group(answer, &kernel->on_device[index]);
    const xpud_kernel_info *info;
    cl_int error = get_limits(kernel, index, &info);
    if (error != CL_SUCCESS)
        return error;
    switch (param_name) {
    case CL_KERNEL_WORK_GROUP_SIZE:
        return answer_size(answer, info->max_group_size);
    case CL_KERNEL_LOCAL_MEM_SIZE:
        return answer_ulong(answer, kernel_local_bytes(kernel, info));
    case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
        return answer_size(answer, info->group_size_multiple);
    case CL_KERNEL_PRIVATE_MEM_SIZE:
    case CL_KERNEL_SPILL_MEM_SIZE_INTEL: /* All private memory is what registers could not hold. */
        return answer_ulong(answer, info->private_bytes);
    default:
        return CL_INVALID_VALUE;
    }
}

/* ---- Sub-groups ---- */

static bool is_size_list(const void *sizes, size_t bytes)
{
    return sizes && bytes >= sizeof(size_t) && bytes <= 3 * sizeof(size_t) &&
           bytes % sizeof(size_t) == 0;
}

/* Sub-groups are cut from a work-group's items in their linear order, so only the last is short. */
static size_t count_sub_groups(const xpud_kernel_info *info, size_t items)
{
    return (items + info->sub_group_size - 1) / info->sub_group_size;
}

static cl_int answer_sub_group_count(struct info_answer answer, const xpud_kernel_info *info,
                                     const size_t *group, size_t dimensions)
{
    size_t items = 1;
    for (size_t axis = 0; axis < dimensions; axis++)
        items *= group[axis];
    return answer_size(answer, count_sub_groups(info, items));
}

/* Answers with a work-group that has `count` sub-groups, or with zeros if there is none. */
static cl_int answer_group_for_count(struct info_answer answer, const xpud_kernel_info *info,
                                     const uint32_t largest[3], size_t count)
{
    size_t bytes = answer.value ? answer.capacity : 3 * sizeof(size_t);
    size_t group[] = {count * info->sub_group_size, 1, 1};
    if (!is_size_list(group, bytes))
        return CL_INVALID_VALUE;
    bool fits =
        count > 0 && count <= info->max_group_size / info->sub_group_size && group[0] <= largest[0];
    if (info->required_group[0]) {
        for (size_t axis = 0; axis < 3; axis++)
            group[axis] = info->required_group[axis];
        fits = count_sub_groups(info, group[0] * group[1] * group[2]) == count;
        for (size_t axis = bytes / sizeof(size_t); axis < 3; axis++)
            fits &= group[axis] == 1;
    }
    if (!fits)
        memset(group, 0, sizeof group);
    return answer_bytes(answer, group, bytes);
}

cl_int clGetKernelSubGroupInfo(cl_kernel kernel, cl_device_id device,
                               cl_kernel_sub_group_info param_name, size_t input_value_size,
                               const void *input_value, size_t param_value_size, void *param_value,
                               size_t *param_value_size_ret)
{
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
    if (!object_is(kernel, OBJECT_KERNEL))
        return CL_INVALID_KERNEL;
    cl_uint index;
    if (!find_device(kernel, device, &index))
        return CL_INVALID_DEVICE;
    const xpud_kernel_info *info;
    cl_int error = get_limits(kernel, index, &info);
    if (error != CL_SUCCESS)
        return error;
    if (info->sub_group_size == 0)
        return CL_INVALID_OPERATION;
    const bool has_group = is_size_list(input_value, input_value_size);
    const xpud_device_properties *properties = kernel->context->devices[index]->info->properties;
    switch (param_name) {
    case CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE:
        return has_group ? answer_size(answer, info->sub_group_size) : CL_INVALID_VALUE;
    case CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE:
        if (!has_group)
            return CL_INVALID_VALUE;
        return answer_sub_group_count(answer, info, input_value, input_value_size / sizeof(size_t));
    case CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT:
        if (!input_value || input_value_size != sizeof(size_t))
            return CL_INVALID_VALUE;
        return answer_group_for_count(answer, info, properties->max_work_item_sizes,
                                      *(const size_t *)input_value);
    case CL_KERNEL_MAX_NUM_SUB_GROUPS:
        return answer_size(answer, count_sub_groups(info, info->max_group_size));
    case CL_KERNEL_COMPILE_NUM_SUB_GROUPS:
        return answer_size(answer, 0); /* OpenCL C has no attribute for it */
    case CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL:
        return answer_size(answer, strstr(info->attributes, "intel_reqd_sub_group_size")
                                       ? info->sub_group_size
                                       : 0);
    default:
        return CL_INVALID_VALUE;
    }
}
