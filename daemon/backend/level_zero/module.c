#include "daemon/backend/level_zero/module.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/backend/range_extension.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

/* Any kernel may be given a buffer over 4 GB, and without this flag its results would be wrong. */
#define BUILD_FLAGS "-ze-opt-greater-than-4GB-buffer-required"

/* For a GPU without double: otherwise one kernel that uses it fails its whole module's build. */
#define BUILD_FLAGS_NO_DOUBLE BUILD_FLAGS " -ze-poison-unsupported-fp64-kernels"

struct level_zero_kernel {
    ze_kernel_handle_t handle;
    uint32_t group_size[3]; /* as last set, because setting it is slow */
    bool has_offset;        /* the last launch set an offset, which the driver keeps */
};

struct level_zero_module {
    ze_module_handle_t handle;
    bool has_range_extension;
    size_t kernel_count;
    struct level_zero_kernel kernels[];
};

static char *read_log(ze_module_build_log_handle_t log)
{
    size_t size = 0;
    if (zeModuleBuildLogGetString(log, &size, NULL) != ZE_RESULT_SUCCESS || size <= 1)
        return NULL;
    char *text = calloc(1, size + 1);
    if (!text || zeModuleBuildLogGetString(log, &size, text) != ZE_RESULT_SUCCESS || !text[0]) {
        free(text);
        return NULL;
    }
    text[MIN(size, LIMIT_BUILD_LOG_BYTES)] = '\0';
    text_repair_utf8(text);
    return text;
}

static ze_module_handle_t create_driver_module(const struct level_zero_context *context,
                                               ze_module_format_t format, const struct blob *code,
                                               char **log, struct failure *failure)
{
    *log = NULL;
    if (code->size == 0) {
        fail(failure, BAD_MODULE, "the module is empty");
        return NULL;
    }
    ze_module_desc_t description = {
        .stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
        .format = format,
        .inputSize = code->size,
        .pInputModule = code->data,
        .pBuildFlags = context->drops_double_kernels ? BUILD_FLAGS_NO_DOUBLE : BUILD_FLAGS,
    };
    ze_module_handle_t module = NULL;
    ze_module_build_log_handle_t build_log = NULL;
    ze_result_t result =
        zeModuleCreate(context->handle, context->device->handle, &description, &module, &build_log);
    if (build_log) {
        *log = read_log(build_log);
        zeModuleBuildLogDestroy(build_log);
    }
    const char *action = format == ZE_MODULE_FORMAT_NATIVE ? "load the module" : "build the module";
    return api_check(result, action, failure) ? module : NULL;
}

/* Refuses a module with undefined symbols. A driver builds it, expecting a later link. */
static bool check_linked(ze_module_handle_t module, struct failure *failure)
{
    ze_module_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_MODULE_PROPERTIES};
    if (zeModuleGetProperties(module, &properties) == ZE_RESULT_SUCCESS &&
        (properties.flags & ZE_MODULE_PROPERTY_FLAG_IMPORTS))
        return fail(failure, BUILD_FAILED, "the module uses a symbol that it does not define");
    return true;
}

static bool read_image(ze_module_handle_t module, struct blob *image, struct failure *failure)
{
    const char *action = "read the compiled module";
    size_t size = 0;
    if (!api_check(zeModuleGetNativeBinary(module, &size, NULL), action, failure))
        return false;
    if (size == 0)
        return fail(failure, BUILD_FAILED, "the driver produced no code");
    if (size > LIMIT_COMPILED_BYTES)
        return fail(failure, LIMIT, "the compiled module takes %s, and the limit is %s",
                    text_bytes(size).text, text_bytes(LIMIT_COMPILED_BYTES).text);
    uint8_t *data = malloc(size);
    if (!data)
        return fail_no_memory(failure);
    if (!api_check(zeModuleGetNativeBinary(module, &size, data), action, failure)) {
        free(data);
        return false;
    }
    *image = (struct blob){data, size};
    return true;
}

/* The driver's result says only that the build failed, and its log starts with the reason. */
static void explain_with_log(const char *log, struct failure *failure)
{
    log += strspn(log, "\n");
    int length = (int)strcspn(log, "\n");
    if (length > 0)
        fail(failure, BUILD_FAILED, "cannot build the module: %.*s", length, log);
}

bool level_zero_module_compile(const struct level_zero_context *context, const struct blob *spirv,
                               struct blob *image, char **log, struct failure *failure)
{
    ze_module_handle_t module =
        create_driver_module(context, ZE_MODULE_FORMAT_IL_SPIRV, spirv, log, failure);
    if (!module) {
        if (*log && failure->code == XPUD__CODE__BUILD_FAILED)
            explain_with_log(*log, failure);
        return false;
    }
    bool compiled = check_linked(module, failure) && read_image(module, image, failure);
    zeModuleDestroy(module);
    return compiled;
}

static bool read_limits(ze_kernel_handle_t handle, uint32_t device_group_size, Xpud__Kernel *kernel,
                        struct failure *failure)
{
    ze_kernel_preferred_group_size_properties_t preferred = {
        .stype = ZE_STRUCTURE_TYPE_KERNEL_PREFERRED_GROUP_SIZE_PROPERTIES};
    ze_kernel_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES,
                                         .pNext = &preferred};
    if (!api_check(zeKernelGetProperties(handle, &properties), "read its limits", failure))
        return false;
    /* Intel's driver would launch a kernel whose last arguments were never set. */
    if (properties.numKernelArgs != kernel->n_params)
        return fail(failure, BAD_MODULE, "its code takes %u arguments, but its signature has %zu",
                    properties.numKernelArgs, kernel->n_params);

    uint64_t items = (uint64_t)properties.maxNumSubgroups * properties.maxSubgroupSize;
    kernel->max_group_size = items ? (uint32_t)MIN(items, device_group_size) : device_group_size;
    kernel->group_size_multiple = preferred.preferredMultiple;
    if (preferred.preferredMultiple == 0)
        kernel->group_size_multiple = MAX(properties.maxSubgroupSize, 1);
    if (kernel->sub_group_size == 0)
        kernel->sub_group_size = properties.maxSubgroupSize;
    kernel->local_bytes = properties.localMemSize;
    kernel->private_bytes = properties.privateMemSize;
    return true;
}

static bool add_kernel(struct level_zero_module *module, uint32_t device_group_size,
                       Xpud__Kernel *kernel, struct failure *failure)
{
    ze_kernel_desc_t description = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC,
                                    .pKernelName = kernel->name};
    ze_kernel_handle_t handle;
    if (!api_check(zeKernelCreate(module->handle, &description, &handle), "load it", failure))
        return false;
    module->kernels[module->kernel_count++].handle = handle;

    /*
     * Without indirect access, only the buffers that are the kernel's arguments are sure to be
     * resident.
     */
    ze_kernel_indirect_access_flags_t everything = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST |
                                                   ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE |
                                                   ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
    return api_check(zeKernelSetIndirectAccess(handle, everything), "let it follow pointers",
                     failure) &&
           read_limits(handle, device_group_size, kernel, failure);
}

static bool load_image(struct level_zero_module *module, const struct level_zero_context *context,
                       const struct blob *image, Xpud__Kernel **kernels, size_t kernel_count,
                       struct failure *failure)
{
    ze_device_compute_properties_t compute = {.stype = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
    if (!api_check(zeDeviceGetComputeProperties(context->device->handle, &compute),
                   "read the launch limits", failure))
        return false;

    char *log;
    module->handle = create_driver_module(context, ZE_MODULE_FORMAT_NATIVE, image, &log, failure);
    if (!module->handle && (failure->code == XPUD__CODE__BUILD_FAILED ||
                            (failure->code == XPUD__CODE__BAD_MODULE && log) ||
                            failure->code == XPUD__CODE__INVALID_ARGUMENT))
        fail(failure, BAD_MODULE, "cannot load the module: %s",
             log ? log : "not code for this device");
    free(log);
    if (!module->handle)
        return false;

    for (size_t i = 0; i < kernel_count; i++) {
        if (!add_kernel(module, compute.maxTotalGroupSize, kernels[i], failure)) {
            failure_prefix(failure, "kernel %.1000s", kernels[i]->name);
            return false;
        }
        kernels[i]->takes_offset = context->takes_offsets;
    }
    module->has_range_extension = context->has_range_extension;
    return true;
}

struct level_zero_module *level_zero_module_new(const struct level_zero_context *context,
                                                const struct blob *image, Xpud__Kernel **kernels,
                                                size_t kernel_count, struct failure *failure)
{
    if (kernel_count > LIMIT_KERNELS) {
        fail(failure, LIMIT, "a module has at most %d kernels, not %zu", LIMIT_KERNELS,
             kernel_count);
        return NULL;
    }
    struct level_zero_module *module =
        calloc(1, sizeof *module + kernel_count * sizeof module->kernels[0]);
    if (!module) {
        fail_no_memory(failure);
        return NULL;
    }
    if (!load_image(module, context, image, kernels, kernel_count, failure)) {
        level_zero_module_free(module);
        return NULL;
    }
    return module;
}

void level_zero_module_free(struct level_zero_module *module)
{
    if (!module)
        return;
    for (size_t i = 0; i < module->kernel_count; i++)
        zeKernelDestroy(module->kernels[i].handle);
    if (module->handle)
        zeModuleDestroy(module->handle);
    free(module);
}

static bool set_argument(ze_kernel_handle_t kernel, uint32_t index, const struct launch_arg *arg,
                         struct failure *failure)
{
    if (arg->kind != XPUD__ARG_KIND__ARG_POINTER)
        return api_check(zeKernelSetArgumentValue(kernel, index, arg->size, arg->data), "set it",
                         failure);

    /* Intel's driver 22.43 accepts a null pointer argument only as a NULL value pointer. */
    void *pointer;
    memcpy(&pointer, arg->data, sizeof pointer);
    ze_result_t result =
        zeKernelSetArgumentValue(kernel, index, sizeof pointer, pointer ? &pointer : NULL);
    if (result == ZE_RESULT_ERROR_INVALID_ARGUMENT)
        return fail(failure, BAD_POINTER, "%p is not inside memory that kernels can reach",
                    pointer);
    return api_check(result, "set it", failure);
}

static bool set_offset(struct level_zero_kernel *kernel, const uint64_t offset[3],
                       struct failure *failure)
{
    bool has_offset = offset[0] || offset[1] || offset[2];
    if ((has_offset || kernel->has_offset) &&
        !api_check(zeKernelSetGlobalOffsetExp(kernel->handle, (uint32_t)offset[0],
                                              (uint32_t)offset[1], (uint32_t)offset[2]),
                   "set the global offset", failure))
        return false;
    kernel->has_offset = has_offset;
    return true;
}

static bool set_range(const struct level_zero_module *module, struct level_zero_kernel *kernel,
                      const struct launch_plan *plan, struct failure *failure)
{
    struct range_extension range = {.dimensions = plan->dimensions};
    for (int axis = 0; axis < 3; axis++) {
        range.offset_high[axis] = (uint32_t)(plan->offset[axis] >> 32);
        if (range.offset_high[axis] && !module->has_range_extension)
            return fail(failure, UNSUPPORTED, "a global offset is at most %u on this device",
                        UINT32_MAX);
    }
    if (plan->start_gate) {
        plan->start_gate->accepted = module->has_range_extension;
        range.gate = *plan->start_gate;
        range.recorded_gate = plan->start_gate->is_recorded ? plan->start_gate : NULL;
    }
    if (module->has_range_extension &&
        !api_check(
            zeKernelSetArgumentValue(kernel->handle, RANGE_EXTENSION_INDEX, sizeof range, &range),
            "set the range", failure))
        return false;
    return set_offset(kernel, plan->offset, failure);
}

ze_kernel_handle_t level_zero_module_prepare_launch(struct level_zero_module *module,
                                                    uint32_t index, const struct launch_plan *plan,
                                                    struct failure *failure)
{
    struct level_zero_kernel *kernel = &module->kernels[index];
    const uint32_t *group = plan->group_size;
    if (memcmp(kernel->group_size, group, sizeof kernel->group_size) != 0) {
        /* A call that fails may have changed the size all the same. */
        memset(kernel->group_size, 0, sizeof kernel->group_size);
        if (!api_check(zeKernelSetGroupSize(kernel->handle, group[0], group[1], group[2]),
                       "set the work-group", failure))
            return NULL;
        memcpy(kernel->group_size, group, sizeof kernel->group_size);
    }
    if (!set_range(module, kernel, plan, failure))
        return NULL;
    for (uint32_t i = 0; i < plan->arg_count; i++) {
        if (!set_argument(kernel->handle, i, &plan->args[i], failure)) {
            failure_prefix(failure, "argument %u", i + 1);
            return NULL;
        }
    }
    return kernel->handle;
}
