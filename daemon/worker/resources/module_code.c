#include "daemon/worker/resources/module_code.h"

#include <stdlib.h>
#include <string.h>

/*
 * A client that does not know Kernel.failure checks a launch against the kernel's limits. With the
 * device's own limits the launch reaches the worker, which can give the real reason.
 */
static void give_device_limits(Xpud__Kernel *kernel, const struct worker_device *device)
{
    kernel->max_group_size = device->properties->max_work_group_size;
    kernel->group_size_multiple = 1;
    kernel->takes_offset = true;
}

static bool load_image(struct module_code *code, const struct worker_device *device,
                       const struct blob *image, struct failure *failure)
{
    Xpud__Kernel **runnable = calloc(code->kernel_count + 1, sizeof *runnable);
    if (!runnable)
        return fail_no_memory(failure);
    uint32_t count = 0;
    for (size_t i = 0; i < code->kernel_count; i++) {
        if (code->kernels[i]->failure)
            continue;
        code->kernel_code[i].index = count;
        runnable[count++] = code->kernels[i];
    }
    code->image = device->backend->module_load(device->handle, image, runnable, count, failure);
    free(runnable);
    for (size_t i = 0; i < code->kernel_count; i++) {
        if (code->kernels[i]->failure)
            give_device_limits(code->kernels[i], device);
        else
            code->kernel_code[i].module = code->image;
    }
    return code->image != NULL;
}

/*
 * Keeps the initial values of a module's variables, and hides the last parameter of each kernel,
 * through which the kernel gets their address.
 */
static void take_initial_values(struct module_code *code, Xpud__CompiledModule *compiled)
{
    if (!compiled->state || compiled->state->in_code)
        return;
    code->state = compiled->state;
    compiled->state = NULL;
    for (size_t i = 0; i < code->kernel_count; i++) {
        Xpud__Kernel *kernel = code->kernels[i];
        if (kernel->n_params > 0)
            message_free(kernel->params[--kernel->n_params]);
    }
}

bool module_code_load(struct module_code *code, const struct worker_device *device, int fd,
                      bool lazy, struct failure *failure)
{
    Xpud__CompiledModule *compiled =
        file_read_message(fd, &xpud__compiled_module__descriptor, LIMIT_COMPILED_BYTES, failure);
    if (!compiled)
        return false;
    code->kernels = compiled->kernels;
    code->kernel_count = compiled->n_kernels;
    compiled->kernels = NULL;
    compiled->n_kernels = 0;
    for (size_t i = 0; i < code->kernel_count; i++)
        code->kernels[i]->needs_code = lazy;

    const struct blob image = {compiled->image.data, compiled->image.len};
    code->kernel_code = calloc(code->kernel_count + 1, sizeof *code->kernel_code);
    bool loaded = code->kernel_code ? lazy || load_image(code, device, &image, failure)
                                    : fail_no_memory(failure);
    if (loaded)
        take_initial_values(code, compiled);
    message_free(compiled);
    return loaded;
}

void module_code_unload(struct module_code *code, const struct worker_device *device)
{
    if (code->image)
        device->backend->module_unload(device->handle, code->image);
    code->image = NULL;
}

void module_code_fini(struct module_code *code)
{
    for (size_t i = 0; i < code->kernel_count; i++)
        message_free(code->kernels[i]);
    free(code->kernels);
    free(code->kernel_code);
    message_free(code->state);
}

bool module_code_check_batch(const struct module_code *code, const uint32_t *indexes, size_t count,
                             const struct module_code *batch, struct failure *failure)
{
    bool matches = count == batch->kernel_count && count <= COMPILE_BATCH_KERNELS;
    for (size_t i = 0; matches && i < count; i++) {
        const Xpud__Kernel *kernel =
            indexes[i] < code->kernel_count ? code->kernels[indexes[i]] : NULL;
        const Xpud__Kernel *made = batch->kernels[i];
        matches = kernel && kernel->needs_code && strcmp(made->name, kernel->name) == 0 &&
                  (made->failure || made->n_params == kernel->n_params + (code->state != NULL));
    }
    return matches ||
           fail(failure, BAD_MODULE, "the compiler's code does not match the signatures");
}

void module_code_attach(struct module_code *code, uint32_t index, struct module_code *batch,
                        uint32_t position)
{
    Xpud__Kernel *kernel = code->kernels[index];
    Xpud__Kernel *made = batch->kernels[position];
    code->kernel_code[index] = batch->kernel_code[position];
    message_free(kernel->failure);
    kernel->failure = made->failure;
    made->failure = NULL;
    kernel->needs_code = false;
    kernel->max_group_size = made->max_group_size;
    kernel->group_size_multiple = made->group_size_multiple;
    kernel->sub_group_size = made->sub_group_size;
    kernel->local_bytes = made->local_bytes;
    kernel->private_bytes = made->private_bytes;
    kernel->prints = made->prints;
    kernel->takes_offset = made->takes_offset;
    kernel->stamps_start = made->stamps_start;
    for (size_t i = 0; i < kernel->n_params && i < made->n_params; i++)
        kernel->params[i]->unread = made->params[i]->unread;
}

bool module_code_check_kernel(const struct module_code *code, uint32_t index,
                              struct failure *failure)
{
    const Xpud__Kernel *kernel = code->kernels[index];
    if (code->kernel_code[index].module)
        return true;
    if (kernel->failure)
        failure_from_message(failure, kernel->failure);
    else
        fail(failure, NOT_FOUND,
             "its code has not been asked for, or did not survive the loss of a worker");
    job_name_kernel(kernel->name, failure);
    return false;
}
