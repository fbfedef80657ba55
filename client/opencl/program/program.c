#include "client/opencl/program/program.h"

#include <stdlib.h>
#include <string.h>

#include "client/opencl/context/context.h"
#include "proto/base/util.h"

struct executable *executable_ref(struct executable *executable)
{
    executable->refs++;
    return executable;
}

void executable_unref(struct executable *executable)
{
    if (!executable || --executable->refs > 0)
        return;
    xpud_module_unload(executable->module);
    free(executable);
}

void build_fini(struct device_build *build)
{
    free(build->options);
    free(build->log);
    code_fini(&build->code);
    executable_unref(build->executable);
}

/*
 * PyOpenCL releases the program of a failed link once for each copy of its exception. The bare
 * handle therefore stays for good, and later calls get CL_INVALID_PROGRAM.
 */
static void keep_handle(cl_program program)
{
    static _Atomic(cl_program) kept;
    program->next_kept = atomic_exchange(&kept, program);
}

static void program_destroy(struct object *object)
{
    cl_program program = CONTAINER_OF(object, struct _cl_program, object);
    for (cl_uint i = 0; i < program->device_count; i++)
        build_fini(&program->builds[program->devices[i]]);
    free(program->builds);
    free(program->devices);
    code_fini(&program->input);
    code_fini(&program->specialized);
    pthread_mutex_destroy(&program->lock);
    object_unref(program->context);
    if (program->failed_to_link)
        keep_handle(program);
    else
        free(program);
}

bool program_find_device(cl_program program, cl_device_id device, cl_uint *index)
{
    for (cl_uint i = 0; i < program->device_count; i++) {
        if (program->context->devices[program->devices[i]] == device) {
            *index = program->devices[i];
            return true;
        }
    }
    return false;
}

static cl_int add_devices(cl_program program, cl_uint count, const cl_device_id *devices)
{
    cl_context context = program->context;
    program->devices = calloc(context->device_count, sizeof *program->devices);
    program->builds = calloc(context->device_count, sizeof *program->builds);
    if (!program->devices || !program->builds)
        return CL_OUT_OF_HOST_MEMORY;
    for (cl_uint i = 0; i < count; i++) {
        cl_uint index;
        if (program_find_device(program, devices[i], &index))
            continue;
        if (!context_find_device(context, devices[i], &index))
            return CL_INVALID_DEVICE;
        program->devices[program->device_count++] = index;
        program->builds[index].status = CL_BUILD_NONE;
    }
    return CL_SUCCESS;
}

cl_int program_new(cl_context context, enum program_origin origin, cl_uint device_count,
                   const cl_device_id *devices, cl_program *program)
{
    cl_program made = calloc(1, sizeof *made);
    *program = NULL;
    if (!made)
        return CL_OUT_OF_HOST_MEMORY;
    object_init(&made->object, OBJECT_PROGRAM, program_destroy);
    made->context = object_ref(context);
    made->origin = origin;
    pthread_mutex_init(&made->lock, NULL);
    cl_int error = devices ? add_devices(made, device_count, devices)
                           : add_devices(made, context->device_count, context->devices);
    if (error == CL_SUCCESS)
        *program = made;
    else
        object_unref(made);
    return error;
}

const xpud_module *program_module(cl_program program, cl_uint index)
{
    const struct device_build *build = &program->builds[index];
    return build->executable && build->status == CL_BUILD_SUCCESS ? build->executable->module
                                                                  : NULL;
}

const xpud_module *program_any_module(cl_program program)
{
    const xpud_module *module = NULL;
    for (cl_uint i = 0; i < program->device_count && !module; i++)
        module = program_module(program, program->devices[i]);
    return module;
}

const char *program_kernel_name(const xpud_module *module, uint32_t index)
{
    return xpud_module_get_signature(module, index)->name;
}

/* Takes over `input`, whose data is NULL if memory was short. */
static cl_program create_from_input(cl_context context, enum program_origin origin,
                                    struct program_code input, cl_int *errcode_ret)
{
    cl_program program = NULL;
    cl_int error =
        input.data ? program_new(context, origin, 0, NULL, &program) : CL_OUT_OF_HOST_MEMORY;
    if (program)
        program->input = input;
    else
        code_fini(&input);
    return object_or_error(program, error, errcode_ret);
}

/* Programs often count a string's terminator in its length. */
static size_t string_length(const char **strings, const size_t *lengths, cl_uint index)
{
    return lengths && lengths[index] ? strnlen(strings[index], lengths[index])
                                     : strlen(strings[index]);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                     const size_t *lengths, cl_int *errcode_ret)
{
    if (!object_is(context, OBJECT_CONTEXT))
        return object_or_error(NULL, CL_INVALID_CONTEXT, errcode_ret);
    if (count == 0 || !strings)
        return object_or_error(NULL, CL_INVALID_VALUE, errcode_ret);
    size_t bytes = 1;
    for (cl_uint i = 0; i < count; i++) {
        if (!strings[i])
            return object_or_error(NULL, CL_INVALID_VALUE, errcode_ret);
        if (__builtin_add_overflow(bytes, string_length(strings, lengths, i), &bytes))
            return object_or_error(NULL, CL_OUT_OF_HOST_MEMORY, errcode_ret);
    }
    struct program_code source = {calloc(bytes, 1), bytes - 1};
    char *end = source.data;
    for (cl_uint i = 0; i < count && end; i++)
        end = mempcpy(end, strings[i], string_length(strings, lengths, i));
    return create_from_input(context, PROGRAM_FROM_SOURCE, source, errcode_ret);
}

cl_program clCreateProgramWithIL(cl_context context, const void *il, size_t length,
                                 cl_int *errcode_ret)
{
    if (!object_is(context, OBJECT_CONTEXT))
        return object_or_error(NULL, CL_INVALID_CONTEXT, errcode_ret);
    if (!il || !code_is_spirv(il, length))
        return object_or_error(NULL, CL_INVALID_VALUE, errcode_ret);
    struct program_code input;
    code_copy(&input, il, length);
    return create_from_input(context, PROGRAM_FROM_IL, input, errcode_ret);
}

static cl_int read_binary(cl_program program, cl_device_id device, const void *binary, size_t size)
{
    cl_uint index;
    if (!binary || size == 0)
        return CL_INVALID_VALUE;
    if (!program_find_device(program, device, &index))
        return CL_INVALID_DEVICE;
    struct device_build *build = &program->builds[index];
    code_fini(&build->code); /* the device may be listed twice */
    return binary_read(device, binary, size, &build->type, &build->code);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint num_devices,
                                     const cl_device_id *device_list, const size_t *lengths,
                                     const unsigned char **binaries, cl_int *binary_status,
                                     cl_int *errcode_ret)
{
    if (!object_is(context, OBJECT_CONTEXT))
        return object_or_error(NULL, CL_INVALID_CONTEXT, errcode_ret);
    if (num_devices == 0 || !device_list || !lengths || !binaries)
        return object_or_error(NULL, CL_INVALID_VALUE, errcode_ret);
    cl_program program;
    cl_int error = program_new(context, PROGRAM_FROM_BINARY, num_devices, device_list, &program);
    for (cl_uint i = 0; i < num_devices && program; i++) {
        cl_int status = read_binary(program, device_list[i], binaries[i], lengths[i]);
        if (binary_status)
            binary_status[i] = status;
        if (error == CL_SUCCESS)
            error = status;
    }
    if (error != CL_SUCCESS)
        object_unref(program);
    return object_or_error(program, error, errcode_ret);
}

cl_int clRetainProgram(cl_program program)
{
    return object_retain(program, OBJECT_PROGRAM);
}

cl_int clReleaseProgram(cl_program program)
{
    return object_release(program, OBJECT_PROGRAM);
}
