#include "client/level_zero/module/module.h"

#include <stdlib.h>
#include <string.h>

#include "client/level_zero/base/lock.h"
#include "client/level_zero/module/build_flags.h"

/* ---- Loads ---- */

static void destroy_load(struct handle *handle)
{
    struct module_load *load = (struct module_load *)handle;
    xpud_module_unload(load->module);
    for (size_t i = 0; i < load->part_count; i++)
        handle_unref(load->parts[i]);
    free(load);
}

xpud_status module_load_new(xpud_context *context, const struct module_code *code,
                            struct module_code *const *parts, size_t part_count,
                            struct module_load **load)
{
    xpud_module *module;
    xpud_status status =
        xpud_module_load(context, "module.spv", code->spirv.data, code->spirv.size, NULL, &module);
    if (status != XPUD_OK)
        return status;
    struct module_load *made = malloc(sizeof *made + part_count * sizeof *parts);
    if (!made) {
        xpud_module_unload(module);
        return XPUD_ERROR_OUT_OF_MEMORY;
    }
    handle_init(&made->handle, HANDLE_INTERNAL, destroy_load);
    made->module = module;
    made->part_count = part_count;
    for (size_t i = 0; i < part_count; i++)
        made->parts[i] = handle_ref(parts[i]);
    *load = made;
    return XPUD_OK;
}

ze_result_t module_use(ze_module_handle_t module, const xpud_module **loaded)
{
    records_lock();
    module->is_in_use = module->load;
    *loaded = module->load ? module->load->module : NULL;
    records_unlock();
    if (*loaded)
        return ZE_RESULT_SUCCESS;
    return result_fail(ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED,
                       "the module imports %s, and has not been linked",
                       module_code_needed_import(module->code));
}

/* ---- Creating a module ---- */

static ze_result_t read_parts(ze_module_handle_t module,
                              const ze_module_program_exp_desc_t *program,
                              struct module_code **parts, struct buffer *log)
{
    ze_result_t result = ZE_RESULT_SUCCESS;
    for (uint32_t i = 0; i < program->count && !result; i++) {
        if (!program->pInputModules[i])
            return result_null_pointer();
        if (program->pBuildFlags)
            build_flags_check(program->pBuildFlags[i], module->context->device->info, log);
        result =
            module_code_new(program->pInputModules[i], program->inputSizes[i],
                            program->pConstants ? program->pConstants[i] : NULL, &parts[i], log);
    }
    return result;
}

/* Each part is specialized before the link, since two parts may give one id different values. */
static ze_result_t read_program(ze_module_handle_t module,
                                const ze_module_program_exp_desc_t *program, struct buffer *log)
{
    if (program->count == 0)
        return result_fail(ZE_RESULT_ERROR_INVALID_SIZE, "the program has no modules");
    if (!program->inputSizes || !program->pInputModules)
        return result_null_pointer();
    struct module_code **parts = calloc(program->count, sizeof *parts);
    if (!parts)
        return result_no_memory();
    ze_result_t result = read_parts(module, program, parts, log);
    if (!result && program->count == 1)
        module->code = handle_ref(parts[0]);
    else if (!result)
        result = module_code_link(module->context->backing, parts, program->count,
                                  ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, &module->code, log);
    for (uint32_t i = 0; i < program->count; i++)
        handle_unref(parts[i]);
    free(parts);
    return result;
}

static ze_result_t read_input(ze_module_handle_t module, const ze_module_desc_t *desc,
                              struct buffer *log)
{
    const ze_module_program_exp_desc_t *program =
        api_find_extension(desc->pNext, ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC);
    if (program)
        return read_program(module, program, log);
    if (!desc->pInputModule)
        return result_null_pointer();
    if (desc->inputSize == 0)
        return result_fail(ZE_RESULT_ERROR_INVALID_SIZE, "the module has no bytes");
    build_flags_check(desc->pBuildFlags, module->context->device->info, log);
    bool is_native = desc->format == ZE_MODULE_FORMAT_NATIVE;
    return module_code_new(desc->pInputModule, desc->inputSize, is_native ? NULL : desc->pConstants,
                           &module->code, log);
}

static ze_result_t build(ze_module_handle_t module, const ze_module_desc_t *desc,
                         struct buffer *log)
{
    ze_result_t result = read_input(module, desc, log);
    if (result)
        return result;
    xpud_status status =
        module_load_new(module->context->backing, module->code, &module->code, 1, &module->load);
    /* This is valid SPIR-V. If it has another fault too, the link will report that. */
    if (status == XPUD_ERROR_BUILD_FAILED && module_code_needed_import(module->code))
        return ZE_RESULT_SUCCESS;
    if (status != XPUD_OK)
        return build_log_refusal(log, status, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
    buffer_add_text(log, xpud_module_get_info(module->load->module)->build_log);
    return ZE_RESULT_SUCCESS;
}

static void destroy_module(struct handle *handle)
{
    ze_module_handle_t module = (ze_module_handle_t)handle;
    handle_unref(module->load);
    handle_unref(module->code);
    handle_unref(module->context);
    free(module);
}

static ze_result_t create_module(ze_context_handle_t context, ze_device_handle_t device,
                                 const ze_module_desc_t *desc, ze_module_handle_t *made,
                                 struct buffer *log)
{
    ze_result_t result = context_check_device(context, device);
    if (result)
        return result;
    if (!desc || !made)
        return result_null_pointer();
    *made = NULL;
    if (desc->format != ZE_MODULE_FORMAT_IL_SPIRV && desc->format != ZE_MODULE_FORMAT_NATIVE)
        return result_fail(ZE_RESULT_ERROR_INVALID_ENUMERATION, "there is no module format %u",
                           desc->format);
    result = context_open(context);
    if (result)
        return build_log_fail(log, result, "%s", result_last_description());

    ze_module_handle_t module = calloc(1, sizeof *module);
    if (!module)
        return result_no_memory();
    handle_init(&module->handle, HANDLE_MODULE, destroy_module);
    module->context = handle_ref(context);
    result = build(module, desc, log);
    if (result)
        destroy_module(&module->handle);
    else
        *made = module;
    if (result == ZE_RESULT_ERROR_MODULE_BUILD_FAILURE && desc->format == ZE_MODULE_FORMAT_NATIVE)
        return ZE_RESULT_ERROR_INVALID_NATIVE_BINARY;
    return result;
}

ze_result_t zeModuleCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                           const ze_module_desc_t *desc, ze_module_handle_t *phModule,
                           ze_module_build_log_handle_t *phBuildLog)
{
    struct buffer log = {0};
    ze_result_t result = create_module(hContext, hDevice, desc, phModule, &log);
    build_log_finish(&log, phBuildLog);
    return result;
}

ze_result_t zeModuleDestroy(ze_module_handle_t hModule)
{
    return handle_release(hModule, HANDLE_MODULE);
}

/* ---- Queries ---- */

ze_result_t zeModuleGetNativeBinary(ze_module_handle_t hModule, size_t *pSize,
                                    uint8_t *pModuleNativeBinary)
{
    if (!handle_is(hModule, HANDLE_MODULE))
        return result_bad_handle();
    if (!pSize)
        return result_null_pointer();
    /* The size that comes in is not read, because DPC++ leaves it unset. */
    const struct blob *spirv = &hModule->code->spirv;
    *pSize = spirv->size;
    if (pModuleNativeBinary)
        memcpy(pModuleNativeBinary, spirv->data, spirv->size);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleGetGlobalPointer(ze_module_handle_t hModule, const char *pGlobalName,
                                     size_t *pSize, void **pptr)
{
    if (!handle_is(hModule, HANDLE_MODULE))
        return result_bad_handle();
    if (!pGlobalName)
        return result_null_pointer();
    const xpud_module *loaded;
    ze_result_t result = module_use(hModule, &loaded);
    if (result)
        return result;
    void *unwanted;
    xpud_status status = xpud_module_variable(loaded, pGlobalName, pptr ? pptr : &unwanted, pSize);
    if (status == XPUD_ERROR_NOT_FOUND)
        return result_fail(ZE_RESULT_ERROR_INVALID_GLOBAL_NAME, "%s", xpud_last_error());
    if (status == XPUD_OK)
        context_prepare_for_copies(hModule->context);
    return result_from_status(status);
}

ze_result_t zeModuleGetKernelNames(ze_module_handle_t hModule, uint32_t *pCount,
                                   const char **pNames)
{
    if (!handle_is(hModule, HANDLE_MODULE))
        return result_bad_handle();
    if (!pCount)
        return result_null_pointer();
    const struct name_list *kernels = &hModule->code->kernels;
    uint32_t count = api_list(kernels->count, pCount, pNames);
    for (uint32_t i = 0; i < count; i++)
        pNames[i] = kernels->names[i];
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleGetProperties(ze_module_handle_t hModule,
                                  ze_module_properties_t *pModuleProperties)
{
    if (!handle_is(hModule, HANDLE_MODULE))
        return result_bad_handle();
    if (!pModuleProperties)
        return result_null_pointer();
    bool imports = module_code_needed_import(hModule->code);
    pModuleProperties->flags = imports ? ZE_MODULE_PROPERTY_FLAG_IMPORTS : 0;
    return ZE_RESULT_SUCCESS;
}
