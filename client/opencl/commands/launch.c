/*
 * Enqueues kernel launches. libxpud checks a launch too, but it is checked here first: a held
 * command reaches libxpud only after the enqueue call has returned, and OpenCL has more specific
 * error codes.
 */
#include <string.h>

#include "client/opencl/commands/enqueue.h"
#include "client/opencl/context/context.h"
#include "client/opencl/memory/image.h"
#include "client/opencl/memory/svm.h"
#include "client/opencl/platform/device.h"
#include "client/opencl/program/kernel.h"

struct launch_command {
    struct opencl_command command;
    cl_kernel owner; /* a reference, which keeps `kernel` loaded */
    const xpud_kernel *kernel;
    xpud_range range;
    xpud_launch_options options;
    uint32_t arg_count;
    xpud_arg args[]; /* followed by images' descriptors, and then the bytes of values */
};

/* The range and the work-group as the program gives them. Any of the arrays may be NULL. */
struct launch_sizes {
    cl_uint dimensions;
    const size_t *offset;
    const size_t *global;
    const size_t *local;
};

/*
 * A buffer's address is not known when its argument is captured. The argument points here instead,
 * and run_launch puts in the address of the command's next buffer use. It does the same in an
 * image's descriptor.
 */
static const char next_buffer;

/* ---- Checks ---- */

#define refuse_launch(kernel, error, format, ...)                                \
    context_refuse((kernel)->context, error, "cannot launch kernel %s: " format, \
                   (kernel)->info->name, __VA_ARGS__)

static cl_int check_arg(cl_command_queue queue, cl_kernel kernel, uint32_t index)
{
    const struct kernel_arg *arg = &kernel->args[index];
    if (arg->kind == KERNEL_ARG_UNSET)
        return refuse_launch(kernel, CL_INVALID_KERNEL_ARGS, "argument %u is not set", index);
    if (arg->kind == KERNEL_ARG_SVM && queue->context->device_count > 1) {
        struct pointer_block block = svm_find_block(queue->context, arg->svm);
        if (block.info.base && block.device != queue->device_index)
            return refuse_launch(kernel, CL_INVALID_OPERATION,
                                 "argument %u is another device's memory", index);
    }
    if (arg->kind != KERNEL_ARG_BUFFER || !arg->buffer)
        return CL_SUCCESS;
    if (!object_is(arg->buffer, OBJECT_BUFFER) || arg->buffer->context != queue->context)
        return refuse_launch(kernel, CL_INVALID_KERNEL_ARGS,
                             "argument %u has been released, or is another context's", index);
    /* The program may have released the image, and another object may have its handle now. */
    if (kernel->info->params[index]->kind == XPUD_ARG_IMAGE && !arg->buffer->image)
        return refuse_launch(kernel, CL_INVALID_KERNEL_ARGS, "argument %u has been released",
                             index);
    return buffer_is_aligned_for(arg->buffer, queue->device) ? CL_SUCCESS
                                                             : CL_MISALIGNED_SUB_BUFFER_OFFSET;
}

/* Checks the kernel and its arguments, and gives its code for the queue's device. */
static cl_int check_kernel(const struct enqueue_request *request, cl_kernel kernel,
                           const xpud_kernel **on_device)
{
    cl_int error = request_check(request);
    if (error)
        return error;
    if (!object_is(kernel, OBJECT_KERNEL))
        return CL_INVALID_KERNEL;
    cl_command_queue queue = request->queue;
    if (kernel->context != queue->context)
        return CL_INVALID_CONTEXT;
    error = kernel_get_code(kernel, queue->device_index, on_device);
    if (error)
        return error;

    for (uint32_t i = 0; i < kernel->info->param_count; i++) {
        error = check_arg(queue, kernel, i);
        if (error)
            return error;
    }
    cl_ulong needed = kernel_local_bytes(kernel, xpud_kernel_get_info(*on_device));
    cl_ulong limit = queue->device->info->properties->local_mem_size;
    if (needed <= limit)
        return CL_SUCCESS;
    return refuse_launch(kernel, CL_OUT_OF_RESOURCES,
                         "it needs %lu bytes of local memory, and the device has %lu", needed,
                         limit);
}

static bool range_is_empty(const struct launch_sizes *work)
{
    for (cl_uint axis = 0; work->global && axis < work->dimensions; axis++) {
        if (work->global[axis] == 0)
            return true;
    }
    return !work->global;
}

/* Checks the work-group that the program gave or the kernel requires, and stores it in `group`. */
static cl_int check_group(const xpud_device_properties *device, cl_kernel kernel,
                          const xpud_kernel_info *code, const struct launch_sizes *work,
                          uint32_t group[3])
{
    const uint32_t *required = code->required_group[0] ? code->required_group : NULL;
    uint64_t items = 1;
    for (cl_uint axis = 0; axis < 3; axis++) {
        size_t size = 1;
        if (axis < work->dimensions)
            size = work->local ? work->local[axis] : code->required_group[axis];
        if (size == 0 || size > device->max_work_item_sizes[axis])
            return refuse_launch(kernel,
                                 size ? CL_INVALID_WORK_ITEM_SIZE : CL_INVALID_WORK_GROUP_SIZE,
                                 "a work-group can have 1 to %u items on axis %u, not %zu",
                                 device->max_work_item_sizes[axis], axis, size);
        if (required && size != required[axis])
            return refuse_launch(kernel, CL_INVALID_WORK_GROUP_SIZE,
                                 "it requires work-groups of %u items on axis %u, not %zu",
                                 required[axis], axis, size);
        group[axis] = (uint32_t)size;
        items *= size;
    }
    if (items > code->max_group_size)
        return refuse_launch(kernel, CL_INVALID_WORK_GROUP_SIZE,
                             "its work-groups can have %u items, not %lu", code->max_group_size,
                             items);
    for (cl_uint axis = 0; axis < work->dimensions; axis++) {
        if (work->global[axis] % group[axis])
            return refuse_launch(
                kernel, CL_INVALID_WORK_GROUP_SIZE,
                "non-uniform work-groups are not supported, and %u does not divide %zu on axis %u",
                group[axis], work->global[axis], axis);
    }
    return CL_SUCCESS;
}

static cl_int plan_range(const xpud_device_properties *device, cl_kernel kernel,
                         const xpud_kernel_info *code, const struct launch_sizes *work,
                         xpud_range *range)
{
    *range = (xpud_range){.dimensions = work->dimensions};
    for (cl_uint axis = 0; axis < work->dimensions; axis++) {
        range->global[axis] = work->global[axis];
        if (work->offset && work->offset[axis] > SIZE_MAX - work->global[axis])
            return CL_INVALID_GLOBAL_OFFSET;
    }
    bool is_chosen = work->local || code->required_group[0];
    cl_int error = is_chosen ? check_group(device, kernel, code, work, range->local) : CL_SUCCESS;
    for (cl_uint axis = 0; axis < work->dimensions && !error; axis++) {
        uint32_t group = is_chosen ? range->local[axis] : device->max_work_item_sizes[axis];
        if (range->global[axis] / group > device->max_work_groups[axis])
            error = refuse_launch(kernel, CL_INVALID_GLOBAL_WORK_SIZE,
                                  "it has more than %lu work-groups on axis %u",
                                  (uint64_t)device->max_work_groups[axis], axis);
    }
    return error;
}

/* ---- The command ---- */

static xpud_status run_launch(struct opencl_command *command, xpud_queue *queue, xpud_event *job)
{
    struct launch_command *launch = (struct launch_command *)command;
    const struct buffer_use *use = command->uses;
    for (uint32_t i = 0; i < launch->arg_count; i++) {
        xpud_arg *arg = &launch->args[i];
        if (arg->kind == XPUD_ARG_POINTER && arg->value.pointer == &next_buffer)
            arg->value.pointer = (use++)->address;
        else if (launch->owner->info->params[i]->kind == XPUD_ARG_IMAGE)
            ((struct image_descriptor *)arg->value.pointer)->address = (uintptr_t)(use++)->address;
    }
    return xpud_launch_with(queue, launch->kernel, &launch->range, &launch->options, launch->args,
                            launch->arg_count, job);
}

static void release_launch(struct opencl_command *command)
{
    object_unref(((struct launch_command *)command)->owner);
}

static xpud_arg capture_buffer(struct launch_command *launch, cl_mem buffer,
                               const xpud_param_info *param)
{
    if (!buffer)
        return xpud_arg_pointer(NULL);
    /* A `const` parameter may still be written, since a kernel can cast that away. */
    bool reads_only =
        (buffer->flags & CL_MEM_READ_ONLY) || (param->qualifiers & XPUD_PARAM_CONSTANT_SPACE);
    command_use_buffer(&launch->command, buffer, 0, buffer->size, !reads_only);
    return xpud_arg_pointer(&next_buffer);
}

static xpud_arg capture_image(struct launch_command *launch, cl_mem image,
                              const xpud_param_info *param, struct image_descriptor *descriptor)
{
    command_use_buffer(&launch->command, image, 0, image->size,
                       param->qualifiers & XPUD_PARAM_IMAGE_WRITE);
    *descriptor = image_describe(image->image);
    return xpud_arg_bytes(descriptor, sizeof *descriptor);
}

static struct launch_command *launch_new(cl_kernel kernel, cl_command_type type)
{
    uint32_t count = kernel->info->param_count;
    size_t size = sizeof(struct launch_command) + count * sizeof(xpud_arg);
    size_t buffer_count = 0;
    size_t image_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        size += kernel->args[i].kind == KERNEL_ARG_VALUE ? kernel->args[i].size : 0;
        buffer_count += kernel->args[i].kind == KERNEL_ARG_BUFFER;
        image_count += kernel->info->params[i]->kind == XPUD_ARG_IMAGE;
    }
    size += image_count * sizeof(struct image_descriptor);
    struct launch_command *launch = command_new(size, type, buffer_count);
    if (!launch)
        return NULL;
    launch->command.runs_kernel = true;
    launch->command.run = run_launch;
    launch->command.release = release_launch;
    launch->owner = object_ref(kernel);
    launch->arg_count = count;
    launch->command.runtime.access =
        (struct migration_access){.is_kernel = true, .args = launch->args, .arg_count = count};

    struct image_descriptor *images = (struct image_descriptor *)&launch->args[count];
    char *values = (char *)&images[image_count];
    for (uint32_t i = 0; i < count; i++) {
        const struct kernel_arg *arg = &kernel->args[i];
        if (arg->kind == KERNEL_ARG_VALUE) {
            launch->args[i] = xpud_arg_bytes(memcpy(values, arg->value, arg->size), arg->size);
            values += arg->size;
        } else if (kernel->info->params[i]->kind == XPUD_ARG_IMAGE) {
            launch->args[i] = capture_image(launch, arg->buffer, kernel->info->params[i], images++);
        } else if (arg->kind == KERNEL_ARG_BUFFER) {
            launch->args[i] = capture_buffer(launch, arg->buffer, kernel->info->params[i]);
        } else if (arg->kind == KERNEL_ARG_LOCAL) {
            launch->args[i] = xpud_arg_local(arg->size);
        } else {
            launch->args[i] = xpud_arg_pointer(arg->svm);
        }
    }
    return launch;
}

static cl_int enqueue_launch(const struct enqueue_request *request, cl_command_type type,
                             cl_kernel kernel, const struct launch_sizes *work)
{
    const xpud_kernel *on_device;
    cl_int error = check_kernel(request, kernel, &on_device);
    if (error)
        return error;
    if (work->dimensions < 1 || work->dimensions > 3)
        return CL_INVALID_WORK_DIMENSION;
    if (range_is_empty(work))
        return command_enqueue_marker(request, type);
    xpud_range range;
    error = plan_range(request->queue->device->info->properties, kernel,
                       xpud_kernel_get_info(on_device), work, &range);
    if (error)
        return error;

    struct launch_command *launch = launch_new(kernel, type);
    if (!launch)
        return CL_OUT_OF_HOST_MEMORY;
    launch->kernel = on_device;
    launch->range = range;
    launch->options.struct_size = sizeof launch->options;
    launch->options.allow_stray_pointers = kernel->takes_usm;
    launch->options.spread_groups = true;
    for (cl_uint axis = 0; work->offset && axis < work->dimensions; axis++)
        launch->options.global_offset[axis] = work->offset[axis];
    return command_enqueue(request, &launch->command);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel, cl_uint work_dim,
                              const size_t *global_work_offset, const size_t *global_work_size,
                              const size_t *local_work_size, cl_uint num_events_in_wait_list,
                              const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    struct launch_sizes work = {work_dim, global_work_offset, global_work_size, local_work_size};
    return enqueue_launch(&request, CL_COMMAND_NDRANGE_KERNEL, kernel, &work);
}

cl_int clEnqueueTask(cl_command_queue command_queue, cl_kernel kernel,
                     cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                     cl_event *event)
{
    static const size_t one = 1;
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    return enqueue_launch(&request, CL_COMMAND_TASK, kernel,
                          &(struct launch_sizes){1, NULL, &one, &one});
}
