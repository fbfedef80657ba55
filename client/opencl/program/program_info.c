/* The queries about a program and its builds. */
#include <stdlib.h>
#include <string.h>

#include "client/opencl/context/context.h"
#include "client/opencl/platform/answer.h"
#include "client/opencl/program/program.h"

/* Answers with the size of an array of one item for each device; the caller then fills it. */
static cl_int reserve_array(struct info_answer answer, cl_program program, size_t item_size)
{
    size_t size = program->device_count * item_size;
    if (answer.value && answer.capacity < size)
        return CL_INVALID_VALUE;
    if (answer.size)
        *answer.size = size;
    return CL_SUCCESS;
}

static cl_int answer_devices(struct info_answer answer, cl_program program)
{
    cl_device_id *devices = answer.value;
    cl_int error = reserve_array(answer, program, sizeof *devices);
    for (cl_uint i = 0; i < program->device_count && devices && error == CL_SUCCESS; i++)
        devices[i] = program->context->devices[program->devices[i]];
    return error;
}

/* Most programs never ask for a binary, so a build does not fetch it. */
static cl_int fetch_code(cl_program program, cl_uint index)
{
    struct device_build *build = &program->builds[index];
    const xpud_module *module = program_module(program, index);
    if (build->code.data || !module)
        return CL_SUCCESS;
    xpud_binary *binary;
    if (xpud_module_get_portable(module, &binary) != XPUD_OK)
        return CL_OUT_OF_RESOURCES; /* clGetProgramInfo says why, once it has dropped the lock */
    bool ok = code_copy(&build->code, binary->data, binary->size);
    xpud_binary_free(binary);
    return ok ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
}

static cl_int answer_binary_sizes(struct info_answer answer, cl_program program)
{
    size_t *sizes = answer.value;
    cl_int error = reserve_array(answer, program, sizeof *sizes);
    for (cl_uint i = 0; i < program->device_count && sizes && error == CL_SUCCESS; i++) {
        error = fetch_code(program, program->devices[i]);
        sizes[i] = binary_size(&program->builds[program->devices[i]].code);
    }
    return error;
}

static cl_int answer_binaries(struct info_answer answer, cl_program program)
{
    unsigned char **binaries = answer.value;
    cl_int error = reserve_array(answer, program, sizeof *binaries);
    for (cl_uint i = 0; i < program->device_count && binaries && error == CL_SUCCESS; i++) {
        const struct device_build *build = &program->builds[program->devices[i]];
        error = fetch_code(program, program->devices[i]);
        if (binaries[i] && build->code.data)
            binary_write(binaries[i], build->type, &build->code);
    }
    return error;
}

static cl_int answer_kernel_names(struct info_answer answer, const xpud_module *module)
{
    uint32_t count = xpud_module_get_info(module)->kernel_count;
    size_t bytes = 1;
    for (uint32_t i = 0; i < count; i++)
        bytes += strlen(program_kernel_name(module, i)) + 1;
    char *names = calloc(bytes, 1);
    if (!names)
        return CL_OUT_OF_HOST_MEMORY;
    char *end = names;
    for (uint32_t i = 0; i < count; i++)
        end = stpcpy(stpcpy(end, i > 0 ? ";" : ""), program_kernel_name(module, i));
    cl_int error = answer_text(answer, names);
    free(names);
    return error;
}

static cl_int answer_program(struct info_answer answer, cl_program program, cl_program_info name)
{
    const xpud_module *module = program_any_module(program);
    const struct program_code *input = &program->input;
    switch (name) {
    case CL_PROGRAM_REFERENCE_COUNT:
        return answer_uint(answer, program->object.user_refs);
    case CL_PROGRAM_CONTEXT:
        return answer_pointer(answer, program->context);
    case CL_PROGRAM_NUM_DEVICES:
        return answer_uint(answer, program->device_count);
    case CL_PROGRAM_DEVICES:
        return answer_devices(answer, program);
    case CL_PROGRAM_SOURCE:
        return answer_text(answer, program->origin == PROGRAM_FROM_SOURCE ? input->data : "");
    case CL_PROGRAM_IL:
        return answer_bytes(answer, input->data,
                            program->origin == PROGRAM_FROM_IL ? input->size : 0);
    case CL_PROGRAM_BINARY_SIZES:
        return answer_binary_sizes(answer, program);
    case CL_PROGRAM_BINARIES:
        return answer_binaries(answer, program);
    case CL_PROGRAM_NUM_KERNELS:
        return module ? answer_size(answer, xpud_module_get_info(module)->kernel_count)
                      : CL_INVALID_PROGRAM_EXECUTABLE;
    case CL_PROGRAM_KERNEL_NAMES:
        return module ? answer_kernel_names(answer, module) : CL_INVALID_PROGRAM_EXECUTABLE;
    case CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT:
    case CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT:
        return answer_uint(answer, CL_FALSE);
    default:
        return CL_INVALID_VALUE;
    }
}

cl_int clGetProgramInfo(cl_program program, cl_program_info param_name, size_t param_value_size,
                        void *param_value, size_t *param_value_size_ret)
{
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
    if (!object_is(program, OBJECT_PROGRAM))
        return CL_INVALID_PROGRAM;
    pthread_mutex_lock(&program->lock);
    cl_int error = answer_program(answer, program, param_name);
    pthread_mutex_unlock(&program->lock);
    if (error == CL_OUT_OF_RESOURCES)
        context_explain(program->context, "%s", xpud_last_error());
    return error;
}

static cl_int answer_build(struct info_answer answer, const struct device_build *build,
                           cl_program_build_info name)
{
    switch (name) {
    case CL_PROGRAM_BUILD_STATUS:
        return answer_uint(answer, (cl_uint)build->status);
    case CL_PROGRAM_BUILD_OPTIONS:
        return answer_text(answer, build->options ? build->options : "");
    case CL_PROGRAM_BUILD_LOG:
        return answer_text(answer, build->log ? build->log : "");
    case CL_PROGRAM_BINARY_TYPE:
        return answer_uint(answer, build->type);
    case CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE:
        return answer_size(
            answer,
            build->executable ? xpud_module_get_info(build->executable->module)->state_bytes : 0);
    default:
        return CL_INVALID_VALUE;
    }
}

cl_int clGetProgramBuildInfo(cl_program program, cl_device_id device,
                             cl_program_build_info param_name, size_t param_value_size,
                             void *param_value, size_t *param_value_size_ret)
{
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
    cl_uint index;
    if (!object_is(program, OBJECT_PROGRAM))
        return CL_INVALID_PROGRAM;
    if (!program_find_device(program, device, &index))
        return CL_INVALID_DEVICE;
    pthread_mutex_lock(&program->lock);
    cl_int error = answer_build(answer, &program->builds[index], param_name);
    pthread_mutex_unlock(&program->lock);
    return error;
}
