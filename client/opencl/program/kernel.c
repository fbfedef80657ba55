#include "client/opencl/program/kernel.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "client/opencl/context/context.h"
#include "client/opencl/program/program.h"
#include "proto/base/util.h"

/* ---- Making and releasing ---- */

static void set_arg(struct kernel_arg *arg, struct kernel_arg value)
{
    if (arg->kind == KERNEL_ARG_VALUE)
        free(arg->value);
    *arg = value;
}

static void kernel_destroy(struct object *object)
{
    cl_kernel kernel = CONTAINER_OF(object, struct _cl_kernel, object);
    for (uint32_t i = 0; kernel->args && i < kernel->info->param_count; i++)
        set_arg(&kernel->args[i], (struct kernel_arg){0});
    for (cl_uint i = 0; kernel->executables && i < kernel->context->device_count; i++)
        executable_unref(kernel->executables[i]);
    free(kernel->args);
    free(kernel->executables);
    free(kernel->on_device);
    object_unref(kernel->program);
    free(kernel);
}

static bool have_same_params(const xpud_kernel_info *one, const xpud_kernel_info *other)
{
    if (one->param_count != other->param_count)
        return false;
    for (uint32_t i = 0; i < one->param_count; i++) {
        if (one->params[i]->kind != other->params[i]->kind ||
            one->params[i]->size != other->params[i]->size)
            return false;
    }
    return true;
}

static cl_int find_on_devices(cl_kernel kernel, const char *name)
{
    cl_program program = kernel->program;
    bool is_missing = false;
    for (cl_uint i = 0; i < program->device_count; i++) {
        cl_uint device = program->devices[i];
        const xpud_module *module = program_module(program, device);
        if (!module)
            continue;
        if (xpud_module_find_kernel(module, name, &kernel->on_device[device]) != XPUD_OK) {
            is_missing = true;
            continue;
        }
        kernel->executables[device] = executable_ref(program->builds[device].executable);
        const xpud_kernel_info *info = xpud_kernel_get_info(kernel->on_device[device]);
        if (kernel->info && !have_same_params(kernel->info, info))
            return CL_INVALID_KERNEL_DEFINITION;
        kernel->info = info;
        kernel->hides_arg_names = program->builds[device].hides_arg_names;
    }
    if (!kernel->info)
        return is_missing ? CL_INVALID_KERNEL_NAME : CL_INVALID_PROGRAM_EXECUTABLE;
    return is_missing ? CL_INVALID_KERNEL_DEFINITION : CL_SUCCESS;
}

/* With the program's lock held. */
static cl_int kernel_new(cl_program program, const char *name, cl_kernel *made)
{
    cl_kernel kernel = calloc(1, sizeof *kernel);
    *made = NULL;
    if (!kernel)
        return CL_OUT_OF_HOST_MEMORY;
    object_init(&kernel->object, OBJECT_KERNEL, kernel_destroy);
    kernel->program = object_ref(program);
    kernel->context = program->context;
    kernel->on_device = calloc(kernel->context->device_count, sizeof *kernel->on_device);
    kernel->executables = calloc(kernel->context->device_count, sizeof *kernel->executables);
    cl_int error = kernel->on_device && kernel->executables ? find_on_devices(kernel, name)
                                                            : CL_OUT_OF_HOST_MEMORY;
    if (error == CL_SUCCESS) {
        kernel->args = calloc(kernel->info->param_count + 1, sizeof *kernel->args);
        error = kernel->args ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
    }
    if (error != CL_SUCCESS) {
        object_unref(kernel);
        return error;
    }
    program->kernel_refs++;
    *made = kernel;
    return CL_SUCCESS;
}

cl_kernel clCreateKernel(cl_program program, const char *kernel_name, cl_int *errcode_ret)
{
    if (!object_is(program, OBJECT_PROGRAM))
        return object_or_error(NULL, CL_INVALID_PROGRAM, errcode_ret);
    if (!kernel_name)
        return object_or_error(NULL, CL_INVALID_VALUE, errcode_ret);
    cl_kernel kernel;
    pthread_mutex_lock(&program->lock);
    cl_int error = kernel_new(program, kernel_name, &kernel);
    pthread_mutex_unlock(&program->lock);
    return object_or_error(kernel, error, errcode_ret);
}

/*
 * Creates each kernel of the module, except one whose parameters differ between devices. If
 * `kernels` is NULL it only counts them.
 */
static cl_int create_all_kernels(cl_program program, const xpud_module *module, cl_uint capacity,
                                 cl_kernel *kernels, cl_uint *count)
{
    for (uint32_t i = 0; i < xpud_module_get_info(module)->kernel_count; i++) {
        cl_kernel kernel;
        cl_int error = kernel_new(program, program_kernel_name(module, i), &kernel);
        if (error == CL_INVALID_KERNEL_DEFINITION)
            continue;
        if (error != CL_SUCCESS)
            return error;
        if (kernels && *count < capacity)
            kernels[*count] = kernel;
        else
            clReleaseKernel(kernel);
        ++*count;
    }
    return kernels && *count > capacity ? CL_INVALID_VALUE : CL_SUCCESS;
}

cl_int clCreateKernelsInProgram(cl_program program, cl_uint num_kernels, cl_kernel *kernels,
                                cl_uint *num_kernels_ret)
{
    if (!object_is(program, OBJECT_PROGRAM))
        return CL_INVALID_PROGRAM;
    cl_uint count = 0;
    pthread_mutex_lock(&program->lock);
    const xpud_module *module = program_any_module(program);
    cl_int error = module ? create_all_kernels(program, module, num_kernels, kernels, &count)
                          : CL_INVALID_PROGRAM_EXECUTABLE;
    pthread_mutex_unlock(&program->lock);
    for (cl_uint i = 0; error != CL_SUCCESS && kernels && i < MIN(count, num_kernels); i++)
        clReleaseKernel(kernels[i]);
    if (error == CL_SUCCESS && num_kernels_ret)
        *num_kernels_ret = count;
    return error;
}

cl_int clRetainKernel(cl_kernel kernel)
{
    cl_int error = object_retain(kernel, OBJECT_KERNEL);
    if (error == CL_SUCCESS)
        kernel->program->kernel_refs++;
    return error;
}

cl_int clReleaseKernel(cl_kernel kernel)
{
    if (object_is(kernel, OBJECT_KERNEL) && kernel->object.user_refs > 0)
        kernel->program->kernel_refs--;
    return object_release(kernel, OBJECT_KERNEL);
}

/* ---- Arguments ---- */

/* Copies a value argument. A parameter's values all have one size, so the memory is reused. */
static cl_int set_value(struct kernel_arg *arg, size_t size, const void *value)
{
    if (arg->kind != KERNEL_ARG_VALUE) {
        void *copy = malloc(size + 1);
        if (!copy)
            return CL_OUT_OF_HOST_MEMORY;
        *arg = (struct kernel_arg){.kind = KERNEL_ARG_VALUE, .size = size, .value = copy};
    }
    memcpy(arg->value, value, size);
    return CL_SUCCESS;
}

static cl_mem read_handle(const void *value)
{
    cl_mem handle = NULL;
    if (value)
        memcpy(&handle, value, sizeof handle);
    return handle;
}

static cl_int set_buffer(struct kernel_arg *arg, cl_mem buffer)
{
    if (buffer && !object_is(buffer, OBJECT_BUFFER))
        return CL_INVALID_MEM_OBJECT;
    set_arg(arg, (struct kernel_arg){.kind = KERNEL_ARG_BUFFER, .buffer = buffer});
    return CL_SUCCESS;
}

/*
 * PTX does not tell pointers from integers, so this looks whether the 64 bits are a buffer's
 * handle. It reads with a system call, which fails harmlessly at an unmapped address.
 */
static bool word_is_buffer(cl_mem word)
{
    struct object object;
    const struct iovec to = {&object, sizeof object};
    const struct iovec from = {word, sizeof object};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == sizeof object &&
           object_is(&object, OBJECT_BUFFER);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint arg_index, size_t arg_size, const void *arg_value)
{
    if (!object_is(kernel, OBJECT_KERNEL))
        return CL_INVALID_KERNEL;
    if (arg_index >= kernel->info->param_count)
        return CL_INVALID_ARG_INDEX;
    const xpud_param_info *param = kernel->info->params[arg_index];
    struct kernel_arg *arg = &kernel->args[arg_index];

    if (param->kind == XPUD_ARG_LOCAL) {
        if (arg_value)
            return CL_INVALID_ARG_VALUE;
        if (arg_size == 0)
            return CL_INVALID_ARG_SIZE;
        set_arg(arg, (struct kernel_arg){.kind = KERNEL_ARG_LOCAL, .size = arg_size});
        return CL_SUCCESS;
    }
    if (param->kind == XPUD_ARG_VALUE && !arg_value)
        return CL_INVALID_ARG_VALUE;
    if (arg_size != param->size)
        return CL_INVALID_ARG_SIZE;
    if (param->kind == XPUD_ARG_POINTER || !arg_value ||
        (param->kind == XPUD_ARG_WORD && word_is_buffer(read_handle(arg_value))))
        return set_buffer(arg, read_handle(arg_value));
    return set_value(arg, arg_size, arg_value);
}

cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint arg_index, const void *arg_value)
{
    if (!object_is(kernel, OBJECT_KERNEL))
        return CL_INVALID_KERNEL;
    if (arg_index >= kernel->info->param_count)
        return CL_INVALID_ARG_INDEX;
    xpud_arg_kind kind = kernel->info->params[arg_index]->kind;
    if (kind != XPUD_ARG_POINTER && kind != XPUD_ARG_WORD)
        return CL_INVALID_ARG_VALUE;
    set_arg(&kernel->args[arg_index],
            (struct kernel_arg){.kind = KERNEL_ARG_SVM, .svm = arg_value});
    return CL_SUCCESS;
}

/* A kernel can reach all of its context's memory, so the SVM pointers need not be recorded. */
cl_int clSetKernelExecInfo(cl_kernel kernel, cl_kernel_exec_info param_name,
                           size_t param_value_size, const void *param_value)
{
    if (!object_is(kernel, OBJECT_KERNEL))
        return CL_INVALID_KERNEL;
    if (!param_value)
        return CL_INVALID_VALUE;
    if (param_name == CL_KERNEL_EXEC_INFO_SVM_PTRS && param_value_size % sizeof(void *) == 0)
        return CL_SUCCESS;
    if (param_name == CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM &&
        param_value_size == sizeof(cl_bool))
        return *(const cl_bool *)param_value ? CL_INVALID_OPERATION : CL_SUCCESS;
    return CL_INVALID_VALUE;
}

cl_kernel clCloneKernel(cl_kernel source_kernel, cl_int *errcode_ret)
{
    if (!object_is(source_kernel, OBJECT_KERNEL))
        return object_or_error(NULL, CL_INVALID_KERNEL, errcode_ret);
    cl_int error;
    cl_kernel clone = clCreateKernel(source_kernel->program, source_kernel->info->name, &error);
    if (!clone)
        return object_or_error(NULL, error, errcode_ret);
    for (uint32_t i = 0; i < clone->info->param_count && error == CL_SUCCESS; i++) {
        const struct kernel_arg *arg = &source_kernel->args[i];
        if (arg->kind == KERNEL_ARG_VALUE)
            error = set_value(&clone->args[i], arg->size, arg->value);
        else
            clone->args[i] = *arg;
    }
    if (error != CL_SUCCESS)
        clReleaseKernel(clone);
    return object_or_error(clone, error, errcode_ret);
}
