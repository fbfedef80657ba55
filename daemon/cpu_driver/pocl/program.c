#include "daemon/cpu_driver/pocl/program.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/code/buffer.h"
#include "daemon/cpu_driver/pocl/code_folder.h"
#include "daemon/cpu_driver/pocl/frame.h"
#include "daemon/cpu_driver/pocl/native.h"
#include "daemon/cpu_driver/pocl/pocl.h"
#include "daemon/cpu_driver/pocl/pocl_binary.h"
#include "proto/base/util.h"

/* Programs launch the largest group that a kernel reports, so it is a power of two if it can be. */
static void set_group_limits(struct kernel_code *kernel, struct frame frame)
{
    kernel->private_bytes = frame_private_bytes(frame);
    kernel->max_group_size = pocl.max_group_size;
    kernel->group_multiple = pocl.group_multiple;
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

bool program_load(struct program *program, const uint8_t *native, size_t size,
                  struct failure *failure)
{
    struct span payload;
    if (!blob_copy(native, size, &program->native, failure) ||
        !native_unwrap(&program->native, &payload, failure))
        return false;
    struct payload_header header;
    memcpy(&header, span_take(&payload, sizeof header).start, sizeof header);
    struct span frames = span_take(&payload, header.kernel_count * sizeof(struct frame));

    program->kernels = calloc(MAX(header.kernel_count, 1), sizeof *program->kernels);
    if (!program->kernels)
        return fail_no_memory(failure);
    program->kernel_count = header.kernel_count;
    if (!pocl_binary_describe_kernels(payload, program->kernels, program->kernel_count, failure))
        return false;
    for (uint32_t i = 0; i < program->kernel_count; i++) {
        struct frame frame;
        memcpy(&frame, frames.start + i * sizeof frame, sizeof frame);
        set_group_limits(&program->kernels[i], frame);
        program->kernels[i].flushes_denormals = header.flushes_denormals;
    }
    program->files = code_folder_unpack(payload, failure);
    return program->files != NULL;
}

void program_fini(struct program *program)
{
    code_folder_discard(program->files);
    for (uint32_t i = 0; i < program->kernel_count; i++) {
        free(program->kernels[i].name);
        free(program->kernels[i].params);
    }
    free(program->kernels);
    blob_fini(&program->native);
}

const struct kernel_code *program_find_kernel(const struct program *program, const char *name)
{
    for (uint32_t i = 0; i < program->kernel_count; i++) {
        if (strcmp(program->kernels[i].name, name) == 0)
            return &program->kernels[i];
    }
    return NULL;
}

bool program_open_function(const struct program *program, const struct kernel_code *kernel,
                           struct kernel_function *function, struct failure *failure)
{
    char path[PATH_MAX];
    if (!code_folder_library_path(program->files, span_of_text(kernel->name), path, failure))
        return false;
    char symbol[POCL_FUNCTION_NAME_BYTES];
    snprintf(symbol, sizeof symbol, POCL_FUNCTION_NAME_FORMAT, kernel->name);
    function->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    function->run_group = function->library ? dlsym(function->library, symbol) : NULL;
    if (function->run_group)
        return true;
    fail(failure, BUILD_FAILED, "cannot load the code of kernel %.1000s: %s", kernel->name,
         dlerror());
    program_close_function(function);
    return false;
}

void program_close_function(struct kernel_function *function)
{
    if (function->library)
        dlclose(function->library);
    *function = (struct kernel_function){0};
}
