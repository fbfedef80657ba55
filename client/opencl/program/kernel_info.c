/* The queries about a kernel, its parameters and its work-groups. */
#include "client/opencl/platform/answer.h"
#include "client/opencl/program/kernel.h"
#include "client/opencl/program/program.h"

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
    if (param->kind != XPUD_ARG_POINTER)
        return CL_KERNEL_ARG_ADDRESS_PRIVATE;
    return param->qualifiers & XPUD_PARAM_CONSTANT_SPACE ? CL_KERNEL_ARG_ADDRESS_CONSTANT
                                                         : CL_KERNEL_ARG_ADDRESS_GLOBAL;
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
        return answer_uint(answer, CL_KERNEL_ARG_ACCESS_NONE);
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

/* NULL stands for the kernel's device, if it has only one. */
static const xpud_kernel *find_on_device(cl_kernel kernel, cl_device_id device)
{
    cl_program program = kernel->program;
    cl_uint index = program->devices[0];
    bool found = device ? program_find_device(program, device, &index) : program->device_count == 1;
    return found ? kernel->on_device[index] : NULL;
}

static cl_ulong local_bytes(cl_kernel kernel, const xpud_kernel_info *info)
{
    cl_ulong total = info->local_bytes;
    for (uint32_t i = 0; i < info->param_count; i++) {
        const struct kernel_arg *arg = &kernel->args[i];
        if (arg->kind == KERNEL_ARG_LOCAL && __builtin_add_overflow(total, arg->size, &total))
            return CL_ULONG_MAX;
    }
    return total;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info param_name, size_t param_value_size,
                                void *param_value, size_t *param_value_size_ret)
{
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
    if (!object_is(kernel, OBJECT_KERNEL))
        return CL_INVALID_KERNEL;
    const xpud_kernel_info *info = xpud_kernel_get_info(find_on_device(kernel, device));
    if (!info)
        return CL_INVALID_DEVICE;
    const size_t required[] = {info->required_group[0], info->required_group[1],
                               info->required_group[2]};
    switch (param_name) {
    case CL_KERNEL_WORK_GROUP_SIZE:
        return answer_size(answer, info->max_group_size);
    case CL_KERNEL_COMPILE_WORK_GROUP_SIZE:
        return answer_bytes(answer, required, sizeof required);
    case CL_KERNEL_LOCAL_MEM_SIZE:
        return answer_ulong(answer, local_bytes(kernel, info));
    case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
        return answer_size(answer, info->group_size_multiple);
    case CL_KERNEL_PRIVATE_MEM_SIZE:
        return answer_ulong(answer, info->private_bytes);
    default:
        return CL_INVALID_VALUE;
    }
}
