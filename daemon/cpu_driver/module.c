#include "daemon/cpu_driver/module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/cpu_driver/device.h"
#include "daemon/cpu_driver/source_build.h"
#include "proto/base/util.h"

/* A build log's handle is its text. */
static ze_module_build_log_handle_t log_new(const char *reason, const char *messages)
{
    char *text;
    if (asprintf(&text, "%s%s%s", reason, reason[0] ? "\n" : "", messages ? messages : "") < 0)
        return NULL;
    return (ze_module_build_log_handle_t)text;
}

static ze_result_t log_destroy(ze_module_build_log_handle_t handle)
{
    free(handle);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t log_get_string(ze_module_build_log_handle_t handle, size_t *size, char *out)
{
    const char *text = (const char *)handle;
    if (out)
        snprintf(out, *size, "%s", text);
    *size = strlen(text) + 1;
    return ZE_RESULT_SUCCESS;
}

static bool compile_and_load(struct program *program, const ze_module_desc_t *desc, char **messages,
                             struct failure *failure)
{
    struct blob native = {0};
    bool ok = source_build_spirv(span_of(desc->pInputModule, desc->inputSize), desc->pBuildFlags,
                                 &native, messages, failure) &&
              program_load(program, native.data, native.size, failure);
    blob_fini(&native);
    return ok;
}

static ze_result_t build(struct program *program, const ze_module_desc_t *desc, char **messages,
                         struct failure *failure)
{
    bool native = desc->format == ZE_MODULE_FORMAT_NATIVE;
    if (native ? program_load(program, desc->pInputModule, desc->inputSize, failure)
               : compile_and_load(program, desc, messages, failure))
        return ZE_RESULT_SUCCESS;

    if (failure->code == XPUD__CODE__OUT_OF_MEMORY)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    return native ? ZE_RESULT_ERROR_INVALID_NATIVE_BINARY : ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
}

static ze_result_t destroy(ze_module_handle_t handle)
{
    struct cpu_module *module = (struct cpu_module *)handle;
    if (atomic_load(&module->live_kernels) > 0)
        return ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
    program_fini(&module->program);
    free(module);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t create(ze_context_handle_t context, UNUSED ze_device_handle_t device,
                          const ze_module_desc_t *desc, ze_module_handle_t *handle,
                          ze_module_build_log_handle_t *log)
{
    if (log)
        *log = NULL;
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    if (desc->format != ZE_MODULE_FORMAT_IL_SPIRV && desc->format != ZE_MODULE_FORMAT_NATIVE)
        return ZE_RESULT_ERROR_INVALID_ENUMERATION;
    if (desc->pConstants && desc->pConstants->numConstants > 0)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    struct cpu_module *module = calloc(1, sizeof *module);
    if (!module)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    module->context = context;

    struct failure failure;
    char *messages = NULL;
    ze_result_t result = build(&module->program, desc, &messages, &failure);
    if (log) {
        *log = log_new(result == ZE_RESULT_SUCCESS ? "" : failure.message, messages);
        if (!*log)
            result = ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    }
    free(messages);
    if (result == ZE_RESULT_SUCCESS) {
        *handle = (ze_module_handle_t)module;
    } else {
        program_fini(&module->program);
        free(module);
    }
    return result;
}

static ze_result_t get_native_binary(ze_module_handle_t handle, size_t *size, uint8_t *out)
{
    const struct blob *native = &((struct cpu_module *)handle)->program.native;
    if (out && *size < native->size)
        return ZE_RESULT_ERROR_INVALID_SIZE;
    if (out)
        memcpy(out, native->data, native->size);
    *size = native->size;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_kernel_names(ze_module_handle_t handle, uint32_t *count, const char **names)
{
    const struct module_code *code = ((struct cpu_module *)handle)->program.code;
    uint32_t wanted = api_list((uint32_t)code->kernel_count, count, names);
    for (uint32_t i = 0; i < wanted; i++)
        names[i] = code->kernels[i].name;
    return ZE_RESULT_SUCCESS;
}

void module_fill_table(ze_module_dditable_t *table)
{
    table->pfnCreate = create;
    table->pfnDestroy = destroy;
    table->pfnGetNativeBinary = get_native_binary;
    table->pfnGetKernelNames = get_kernel_names;
}

void module_fill_log_table(ze_module_build_log_dditable_t *table)
{
    table->pfnDestroy = log_destroy;
    table->pfnGetString = log_get_string;
}
