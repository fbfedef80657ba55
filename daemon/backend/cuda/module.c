#include "daemon/backend/cuda/module.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/backend/cuda/device.h"
#include "daemon/backend/cuda/discovery.h"
#include "daemon/backend/cuda/newest_ptx.h"
#include "daemon/backend/cuda/printf_buffer.h"
#include "daemon/backend/cuda_stack.h"
#include "daemon/code/ptx_convention.h"
#include "daemon/code/span.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

/* The alignment that the driver's linker gives dynamic shared memory, whatever the PTX asks for. */
#define LINKED_SHARED_ALIGNMENT 16

/* The driver rounds a stack's size up to this. */
#define STACK_ALIGNMENT 16

/* The most PTX of our own that is left for the worker to compile; see is_quick_to_compile. */
#define MAX_QUICK_PTX_BYTES (128U << 10)

/* Buffers for the messages of the driver's compiler, and the JIT options that point it at them. */
struct jit_log {
    enum cu_jit_option options[4];
    void *values[4];
    char errors[LIMIT_BUILD_LOG_BYTES / 4];
    char notes[LIMIT_BUILD_LOG_BYTES / 4];
};

/* The driver overwrites the sizes with those of its messages. */
static void jit_log_clear(struct jit_log *log)
{
    enum cu_jit_option options[] = {CU_JIT_ERROR_LOG, CU_JIT_ERROR_LOG_BYTES, CU_JIT_INFO_LOG,
                                    CU_JIT_INFO_LOG_BYTES};
    void *values[] = {log->errors, address_to_pointer(sizeof log->errors), log->notes,
                      address_to_pointer(sizeof log->notes)};
    memcpy(log->options, options, sizeof options);
    memcpy(log->values, values, sizeof values);
    log->errors[0] = log->notes[0] = '\0';
}

static struct jit_log *jit_log_new(void)
{
    struct jit_log *log = malloc(sizeof *log);
    if (log)
        jit_log_clear(log);
    return log;
}

/* Joins the errors and notes into one new string. `*text` stays NULL if the driver said nothing. */
static bool jit_log_join(const struct jit_log *log, char **text)
{
    if (!log->errors[0] && !log->notes[0])
        return true;
    if (asprintf(text, "%.*s%s%.*s\n", (int)sizeof log->errors, log->errors,
                 log->errors[0] && log->notes[0] ? "\n" : "", (int)sizeof log->notes,
                 log->notes) >= 0)
        return true;
    *text = NULL;
    return false;
}

static void add_errors(const struct jit_log *log, struct failure *failure)
{
    size_t used = strlen(failure->message);
    if (log->errors[0])
        snprintf(failure->message + used, sizeof failure->message - used, "\n%s", log->errors);
}

/* Copies a cubin or PTX. The copy is aligned, as a cubin must be, and ends with PTX's NUL. */
static bool copy_image(const void *data, size_t size, struct blob *copy, struct failure *failure)
{
    uint8_t *bytes = malloc(size + 1);
    if (!bytes)
        return fail_no_memory(failure);
    if (size > 0)
        memcpy(bytes, data, size);
    bytes[size] = '\0';
    *copy = (struct blob){bytes, size};
    return true;
}

static bool link_ptx(const struct blob *input, struct jit_log *log, struct blob *image,
                     struct failure *failure)
{
    struct cu_link *link;
    enum cu_result result =
        cuda.link_create(LENGTH(log->options), log->options, log->values, &link);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot start the NVIDIA driver's compiler");

    void *cubin;
    size_t size;
    result =
        cuda.link_add(link, CU_LINK_INPUT_PTX, input->data, input->size + 1, "PTX", 0, NULL, NULL);
    if (result == CU_OK)
        result = cuda.link_complete(link, &cubin, &size);
    bool linked = result == CU_OK && copy_image(cubin, size, image, failure);
    cuda.link_destroy(link);
    if (result != CU_OK) {
        fail_cuda(failure, result, "the NVIDIA driver cannot compile the PTX");
        /* The driver's result varies with the mistake: an undefined symbol gives CU_UNKNOWN. */
        if (result != CU_OUT_OF_MEMORY)
            failure->code = XPUD__CODE__BUILD_FAILED;
    }
    return linked;
}

static bool has_inline_ptx(const struct blob *ptx)
{
    return span_contains(span_of_blob(ptx), PTX_INLINE_MARK);
}

/* newest_ptx.h says why there may be a second try. */
static bool link_for_device(int handle, const struct blob *input, struct jit_log *log,
                            struct blob *image, struct failure *failure)
{
    if (link_ptx(input, log, image, failure))
        return true;
    int version;
    if (failure->code != XPUD__CODE__BUILD_FAILED || !has_inline_ptx(input) ||
        cuda.version(&version) != CU_OK)
        return false;
    unsigned capability = 10 * cuda_attribute(handle, CU_DEVICE_CAPABILITY_MAJOR) +
                          cuda_attribute(handle, CU_DEVICE_CAPABILITY_MINOR);
    struct blob newest = {0};
    jit_log_clear(log);
    bool ok = newest_ptx_copy(span_of_blob(input), version, capability, &newest, failure) &&
              link_ptx(&newest, log, image, failure);
    blob_fini(&newest);
    return ok;
}

static bool compile_in_context(int handle, const struct blob *input, struct blob *image,
                               char **text, struct failure *failure)
{
    struct jit_log *log = jit_log_new();
    if (!log)
        return fail_no_memory(failure);
    bool compiled = link_for_device(handle, input, log, image, failure);
    /* A kernel's failure is all that its caller sees, and the mistake is in the caller's source. */
    if (!compiled && has_inline_ptx(input))
        add_errors(log, failure);
    if (!jit_log_join(log, text)) {
        blob_fini(image);
        compiled = fail_no_memory(failure);
    }
    free(log);
    return compiled;
}

/*
 * Starting the driver and a context takes hundreds of milliseconds, which is longer than most
 * kernels take to compile. The worker has a context, and the driver caches its results for the
 * tenant. Large PTX still needs the compiler's limits, and hand-written PTX its build log.
 * Inline PTX may be wrong, and only the compiler can then tell its kernel from the others.
 */
static bool is_quick_to_compile(const struct blob *ptx)
{
    return ptx->size <= MAX_QUICK_PTX_BYTES && !has_inline_ptx(ptx) &&
           span_contains(span_of(ptx->data, ptx->size), ".entry " PTX_ENTRY_PREFIX);
}

bool cuda_compile(const uint8_t uuid[UUID_BYTES], const struct blob *input, struct blob *image,
                  char **log, struct failure *failure)
{
    *log = NULL;
    *image = (struct blob){0};
    if (is_quick_to_compile(input))
        return copy_image(input->data, input->size, image, failure);
    int handle;
    if (!cuda_find_device(uuid, CUDA_FOR_COMPILING, &handle, failure))
        return false;

    /*
     * The driver's linker needs a context. A card whose memory is full cannot create one, and in
     * exclusive mode ours would lock the worker out. In those cases too the image is the PTX
     * itself, which the worker compiles as it loads it.
     */
    struct cu_context *context;
    if (cuda_attribute(handle, CU_DEVICE_COMPUTE_MODE) != CU_COMPUTE_MODE_SHARED ||
        cuda.context_retain(&context, handle) != CU_OK)
        return copy_image(input->data, input->size, image, failure);
    cuda.context_set(context);
    bool compiled = compile_in_context(handle, input, image, log, failure);
    cuda.context_release(handle);
    return compiled;
}

/*
 * Gives a cubin for an image of either kind. PTX is compiled before the module is loaded, since
 * loading holds up the device's queues.
 */
static bool make_cubin(int handle, const struct blob *image, struct jit_log *log,
                       struct blob *cubin, struct failure *failure)
{
    if (span_starts(span_of(image->data, image->size), ELFMAG))
        return copy_image(image->data, image->size, cubin, failure);
    struct blob ptx = {0};
    bool ok = copy_image(image->data, image->size, &ptx, failure) &&
              link_for_device(handle, &ptx, log, cubin, failure);
    blob_fini(&ptx);
    return ok;
}

static bool load_cubin(const struct blob *cubin, struct cuda_module *module,
                       struct failure *failure)
{
    struct cu_module *handle;
    cuda_device_wait_idle();
    enum cu_result result = cuda.module_load(&handle, cubin->data, 0, NULL, NULL);
    if (result != CU_OK)
        return fail_cuda(failure, result, "the NVIDIA driver cannot load the module");
    module->handle = handle;
    return true;
}

static bool load_image(const struct blob *image, struct cuda_module *module,
                       struct failure *failure)
{
    struct jit_log *log = jit_log_new();
    if (!log)
        return fail_no_memory(failure);
    struct blob cubin = {0};
    bool ok = make_cubin(module->device->handle, image, log, &cubin, failure) &&
              load_cubin(&cubin, module, failure);
    if (!ok)
        add_errors(log, failure);
    free(log);
    blob_fini(&cubin);
    return ok;
}

/* Hand-written PTX, and that of xpud 0.2.0's bundles, has each kernel under its plain name. */
static enum cu_result find_function(struct cu_module *module, const char *kernel,
                                    struct cu_function **function)
{
    char *entry = ptx_entry_name(kernel);
    if (!entry)
        return CU_OUT_OF_MEMORY;
    enum cu_result result = cuda.module_function(function, module, entry);
    free(entry);
    return result == CU_NOT_FOUND ? cuda.module_function(function, module, kernel) : result;
}

/* Asking for a function also loads it, whatever CUDA_MODULE_LOADING says. */
static bool load_kernel(struct cuda_device *device, struct cu_module *module, Xpud__Kernel *kernel,
                        struct cuda_kernel *loaded, struct failure *failure)
{
    int threads;
    int shared_bytes;
    int private_bytes;
    int shared_limit = (int)cuda_attribute(device->handle, CU_DEVICE_SHARED_BYTES_OPT_IN);
    enum cu_result result = find_function(module, kernel->name, &loaded->function);
    if (result == CU_OK)
        result = cuda.function_get(&threads, CU_FUNCTION_BLOCK_THREADS, loaded->function);
    if (result == CU_OK)
        result =
            cuda.function_get(&shared_bytes, CU_FUNCTION_STATIC_SHARED_BYTES, loaded->function);
    if (result == CU_OK)
        result = cuda.function_get(&private_bytes, CU_FUNCTION_LOCAL_BYTES, loaded->function);
    if (result == CU_OK)
        result = cuda.function_set(loaded->function, CU_FUNCTION_DYNAMIC_SHARED_LIMIT,
                                   shared_limit - shared_bytes);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot load kernel %s", kernel->name);

    kernel->max_group_size = (uint32_t)threads;
    kernel->group_size_multiple = cuda_attribute(device->handle, CU_DEVICE_WARP_SIZE);
    kernel->local_bytes = round_up((uint64_t)shared_bytes, LOCAL_ARG_ALIGNMENT);
    kernel->private_bytes = (uint64_t)private_bytes;
    loaded->most_dynamic_bytes = (uint32_t)(shared_limit - shared_bytes);
    loaded->stamps_start = kernel->stamps_start;
    loaded->first_local_offset =
        (uint32_t)(kernel->local_bytes - round_up((uint64_t)shared_bytes, LINKED_SHARED_ALIGNMENT));
    return true;
}

/*
 * Sets the context's stack size to the most that any loaded kernel needs. With less, a launch would
 * wait for the device while the driver grows the stack. With more, the driver would reserve memory
 * for every GPU thread that the supervisor has not charged for. The caller holds `stack_lock`.
 */
static enum cu_result fit_stack(struct cuda_device *device)
{
    size_t needed = CUDA_USUAL_STACK_BYTES;
    list_for_each (module, &device->large_stack_modules, struct cuda_module, large_stack_link)
        needed = MAX(needed, module->stack_bytes);
    size_t limit;
    enum cu_result result = cuda.limit_get(&limit, CU_LIMIT_STACK_BYTES);
    if (result != CU_OK || limit == needed)
        return result;
    cuda_device_wait_idle();
    return cuda.limit_set(CU_LIMIT_STACK_BYTES, needed);
}

static bool reserve_stack(struct cuda_device *device, struct cuda_module *module,
                          const Xpud__Kernel *kernel, struct failure *failure)
{
    if (kernel->private_bytes <= MAX(module->stack_bytes, CUDA_USUAL_STACK_BYTES))
        return true;
    pthread_mutex_lock(&device->stack_lock);
    if (module->stack_bytes == 0)
        list_append(&device->large_stack_modules, &module->large_stack_link);
    module->stack_bytes = round_up(kernel->private_bytes, STACK_ALIGNMENT);
    enum cu_result result = fit_stack(device);
    pthread_mutex_unlock(&device->stack_lock);
    return result == CU_OK ||
           fail_cuda(failure, result,
                     "cannot give each work-item of kernel %s %s of private memory", kernel->name,
                     text_bytes(kernel->private_bytes).text);
}

static void release_stack(struct cuda_device *device, struct cuda_module *module)
{
    if (module->stack_bytes == 0)
        return;
    pthread_mutex_lock(&device->stack_lock);
    list_remove(&module->large_stack_link);
    fit_stack(device);
    pthread_mutex_unlock(&device->stack_lock);
}

struct cuda_module *cuda_module_load(struct cuda_device *device, const struct blob *image,
                                     Xpud__Kernel **kernels, size_t kernel_count,
                                     struct failure *failure)
{
    if (!cuda_device_enter(device, failure) ||
        !printf_buffer_prepare(kernels, kernel_count, failure))
        return NULL;
    struct cuda_module *module =
        calloc(1, sizeof *module + kernel_count * sizeof module->kernels[0]);
    if (!module) {
        fail_no_memory(failure);
        return NULL;
    }
    module->device = device;
    bool loaded = load_image(image, module, failure);
    for (size_t i = 0; loaded && i < kernel_count; i++) {
        loaded = load_kernel(device, module->handle, kernels[i], &module->kernels[i], failure) &&
                 reserve_stack(device, module, kernels[i], failure);
    }
    if (loaded)
        return module;
    cuda_module_unload(device, module);
    return NULL;
}

void cuda_module_unload(struct cuda_device *device, struct cuda_module *module)
{
    if (module && module->handle) {
        cuda.context_set(device->context);
        if (module->stack_bytes > 0)
            cuda_device_wait_idle();
        cuda.module_unload(module->handle);
        release_stack(device, module);
    }
    free(module);
}
