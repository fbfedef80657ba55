#include "client/opencl/program/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "client/opencl/context/context.h"
#include "client/opencl/memory/image.h"
#include "client/opencl/memory/sampler.h"
#include "client/opencl/program/program.h"
#include "proto/base/util.h"

/* ---- Device code ---- */

/* A failure is ignored here, since kernel_get_code meets it again. */
static void prefetch_code(cl_kernel kernel)
{
    if (kernel->prefetched)
        return;
    kernel->prefetched = true;
    for (cl_uint i = 0; i < kernel->context->device_count; i++) {
        const struct device_kernel *on_device = &kernel->on_device[i];
        if (on_device->executable)
            xpud_module_prefetch_kernel(on_device->executable->module, on_device->index);
    }
}

/* Adds a line to a device's build log, unless the log has it already. */
static void add_to_log(cl_program program, cl_uint device, const char *line)
{
    pthread_mutex_lock(&program->lock);
    char **log = &program->builds[device].log;
    const char *before = *log ? *log : "";
    char *longer;
    if (!strstr(before, line) && asprintf(&longer, "%s%s\n", before, line) >= 0) {
        free(*log);
        *log = longer;
    }
    pthread_mutex_unlock(&program->lock);
}

cl_int kernel_get_code(cl_kernel kernel, cl_uint device, const xpud_kernel **code)
{
    const struct device_kernel *on_device = &kernel->on_device[device];
    if (!on_device->executable)
        return CL_INVALID_PROGRAM_EXECUTABLE;
    xpud_status status =
        xpud_module_get_kernel(on_device->executable->module, on_device->index, code);
    if (status == XPUD_OK)
        return CL_SUCCESS;
    add_to_log(kernel->program, device, xpud_last_error());
    context_report(kernel->context, status);
    bool cannot_run = status == XPUD_ERROR_BUILD_FAILED || status == XPUD_ERROR_UNSUPPORTED ||
                      status == XPUD_ERROR_BAD_MODULE;
    return cannot_run ? CL_INVALID_PROGRAM_EXECUTABLE : CL_OUT_OF_RESOURCES;
}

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
    for (cl_uint i = 0; kernel->on_device && i < kernel->context->device_count; i++)
        executable_unref(kernel->on_device[i].executable);
    free(kernel->args);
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

/* Searches from `first` on, and then from the start. */
static bool find_by_name(const xpud_module *module, const char *name, uint32_t first,
                         uint32_t *index)
{
    uint32_t count = xpud_module_get_info(module)->kernel_count;
    for (uint32_t i = 0; i < count; i++) {
        *index = (first + i) % count;
        if (strcmp(program_kernel_name(module, *index), name) == 0)
            return true;
    }
    return false;
}

static cl_int find_on_devices(cl_kernel kernel, const char *name, uint32_t likely_index)
{
    cl_program program = kernel->program;
    bool is_missing = false;
    for (cl_uint i = 0; i < program->device_count; i++) {
        cl_uint device = program->devices[i];
        const xpud_module *module = program_module(program, device);
        if (!module)
            continue;
        struct device_kernel *found = &kernel->on_device[device];
        if (!find_by_name(module, name, likely_index, &found->index)) {
            is_missing = true;
            continue;
        }
        found->executable = executable_ref(program->builds[device].executable);
        const xpud_kernel_info *info = xpud_module_get_signature(module, found->index);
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
static cl_int kernel_new(cl_program program, const char *name, uint32_t likely_index,
                         cl_kernel *made)
{
    cl_kernel kernel = calloc(1, sizeof *kernel);
    *made = NULL;
    if (!kernel)
        return CL_OUT_OF_HOST_MEMORY;
    object_init(&kernel->object, OBJECT_KERNEL, kernel_destroy);
    kernel->program = object_ref(program);
    kernel->context = program->context;
    kernel->on_device = calloc(kernel->context->device_count, sizeof *kernel->on_device);
    cl_int error =
        kernel->on_device ? find_on_devices(kernel, name, likely_index) : CL_OUT_OF_HOST_MEMORY;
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
    cl_int error = kernel_new(program, kernel_name, 0, &kernel);
    pthread_mutex_unlock(&program->lock);
    if (error == CL_INVALID_KERNEL_NAME)
        context_explain(program->context, "the program has no kernel named %s", kernel_name);
    if (kernel)
        prefetch_code(kernel);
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
        cl_int error = kernel_new(program, program_kernel_name(module, i), i, &kernel);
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

static void *read_handle(const void *value)
{
    void *handle = NULL;
    if (value)
        memcpy(&handle, value, sizeof handle);
    return handle;
}

static cl_int refuse_index(cl_kernel kernel, cl_uint index)
{
    return context_refuse(kernel->context, CL_INVALID_ARG_INDEX, "kernel %s has no argument %u",
                          kernel->info->name, index);
}

static cl_int refuse_arg(cl_kernel kernel, const struct kernel_arg *arg, cl_int error,
                         const char *reason)
{
    return context_refuse(kernel->context, error, "argument %td of kernel %s %s",
                          arg - kernel->args, kernel->info->name, reason);
}

static cl_int set_buffer(cl_kernel kernel, struct kernel_arg *arg, cl_mem buffer)
{
    if (buffer && !buffer_is_valid(buffer))
        return refuse_arg(kernel, arg, CL_INVALID_MEM_OBJECT, "must be a buffer");
    set_arg(arg, (struct kernel_arg){.kind = KERNEL_ARG_BUFFER, .buffer = buffer});
    return CL_SUCCESS;
}

static cl_int set_image(cl_kernel kernel, struct kernel_arg *arg, const xpud_param_info *param,
                        cl_mem image)
{
    if (!image_is_valid(image))
        return refuse_arg(kernel, arg, CL_INVALID_MEM_OBJECT, "must be an image");
    if (!image_suits_param(image->image, param))
        return refuse_arg(kernel, arg, CL_INVALID_MEM_OBJECT, "must be another kind of image");
    uint64_t access = param->qualifiers & (XPUD_PARAM_IMAGE_READ | XPUD_PARAM_IMAGE_WRITE);
    if ((access == XPUD_PARAM_IMAGE_READ && (image->flags & CL_MEM_WRITE_ONLY)) ||
        (access == XPUD_PARAM_IMAGE_WRITE && (image->flags & CL_MEM_READ_ONLY)))
        return refuse_arg(kernel, arg, CL_INVALID_ARG_VALUE,
                          "needs an access that the image's flags forbid");
    set_arg(arg, (struct kernel_arg){.kind = KERNEL_ARG_BUFFER, .buffer = image});
    return CL_SUCCESS;
}

static cl_int set_sampler(cl_kernel kernel, struct kernel_arg *arg, cl_sampler sampler)
{
    if (!object_is(sampler, OBJECT_SAMPLER))
        return refuse_arg(kernel, arg, CL_INVALID_SAMPLER, "must be a sampler");
    uint32_t bits = sampler_bits(sampler);
    return set_value(arg, sizeof bits, &bits);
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
        return refuse_index(kernel, arg_index);
    prefetch_code(kernel);
    const xpud_param_info *param = kernel->info->params[arg_index];
    struct kernel_arg *arg = &kernel->args[arg_index];

    if (param->kind == XPUD_ARG_LOCAL) {
        if (arg_value)
            return refuse_arg(kernel, arg, CL_INVALID_ARG_VALUE, "is local, and takes no value");
        if (arg_size == 0)
            return refuse_arg(kernel, arg, CL_INVALID_ARG_SIZE, "is local, and needs a size");
        set_arg(arg, (struct kernel_arg){.kind = KERNEL_ARG_LOCAL, .size = arg_size});
        return CL_SUCCESS;
    }
    bool takes_handle = param->kind == XPUD_ARG_IMAGE || param->kind == XPUD_ARG_SAMPLER;
    if ((param->kind == XPUD_ARG_VALUE || takes_handle) && !arg_value)
        return refuse_arg(kernel, arg, CL_INVALID_ARG_VALUE, "needs a value");
    size_t size = takes_handle ? sizeof(void *) : param->size;
    if (arg_size != size)
        return context_refuse(kernel->context, CL_INVALID_ARG_SIZE,
                              "argument %u of kernel %s has %zu bytes, not %zu", arg_index,
                              kernel->info->name, size, arg_size);
    if (param->kind == XPUD_ARG_IMAGE)
        return set_image(kernel, arg, param, read_handle(arg_value));
    if (param->kind == XPUD_ARG_SAMPLER)
        return set_sampler(kernel, arg, read_handle(arg_value));
    if (param->kind == XPUD_ARG_POINTER || !arg_value ||
        (param->kind == XPUD_ARG_WORD && word_is_buffer(read_handle(arg_value))))
        return set_buffer(kernel, arg, read_handle(arg_value));
    return set_value(arg, arg_size, arg_value);
}

cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint arg_index, const void *arg_value)
{
    if (!object_is(kernel, OBJECT_KERNEL))
        return CL_INVALID_KERNEL;
    if (arg_index >= kernel->info->param_count)
        return refuse_index(kernel, arg_index);
    prefetch_code(kernel);
    xpud_arg_kind kind = kernel->info->params[arg_index]->kind;
    if (kind != XPUD_ARG_POINTER && kind != XPUD_ARG_WORD)
        return refuse_arg(kernel, &kernel->args[arg_index], CL_INVALID_ARG_VALUE,
                          "is not a pointer");
    set_arg(&kernel->args[arg_index],
            (struct kernel_arg){.kind = KERNEL_ARG_SVM, .svm = arg_value});
    return CL_SUCCESS;
}

cl_int clSetKernelArgMemPointerINTEL(cl_kernel kernel, cl_uint arg_index, const void *arg_value)
{
    cl_int error = clSetKernelArgSVMPointer(kernel, arg_index, arg_value);
    if (error == CL_SUCCESS)
        kernel->takes_usm = true;
    return error;
}

/* A kernel can reach all of its context's memory, so nothing need be recorded. */
cl_int clSetKernelExecInfo(cl_kernel kernel, cl_kernel_exec_info param_name,
                           size_t param_value_size, const void *param_value)
{
    if (!object_is(kernel, OBJECT_KERNEL))
        return CL_INVALID_KERNEL;
    if (!param_value)
        return CL_INVALID_VALUE;
    switch (param_name) {
    case CL_KERNEL_EXEC_INFO_SVM_PTRS:
    case CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL:
        return param_value_size % sizeof(void *) == 0 ? CL_SUCCESS : CL_INVALID_VALUE;
    case CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL:
    case CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL:
    case CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL:
        return param_value_size == sizeof(cl_bool) ? CL_SUCCESS : CL_INVALID_VALUE;
    case CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM:
        if (param_value_size != sizeof(cl_bool))
            return CL_INVALID_VALUE;
        if (!*(const cl_bool *)param_value)
            return CL_SUCCESS;
        return context_refuse(kernel->context, CL_INVALID_OPERATION,
                              "fine-grained system SVM is not supported");
    default:
        return CL_INVALID_VALUE;
    }
}

cl_kernel clCloneKernel(cl_kernel source_kernel, cl_int *errcode_ret)
{
    if (!object_is(source_kernel, OBJECT_KERNEL))
        return object_or_error(NULL, CL_INVALID_KERNEL, errcode_ret);
    cl_int error;
    cl_kernel clone = clCreateKernel(source_kernel->program, source_kernel->info->name, &error);
    if (!clone)
        return object_or_error(NULL, error, errcode_ret);
    clone->takes_usm = source_kernel->takes_usm;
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
