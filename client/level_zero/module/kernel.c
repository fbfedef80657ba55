#include "client/level_zero/module/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"
#include "proto/limits.h"

#define TYPE_MAX_GROUP_SIZE 0x10013

/* The oldest headers lack ze_kernel_max_group_size_properties_ext_t. */
struct max_group_size_properties {
    ze_base_properties_t base;
    uint32_t max_group_size;
};

/* ---- Creating a kernel ---- */

/* A linked module's load has its partners' kernels too. */
static bool module_has_kernel(ze_module_handle_t module, const char *name)
{
    const struct name_list *kernels = &module->code->kernels;
    for (uint32_t i = 0; i < kernels->count; i++) {
        if (strcmp(kernels->names[i], name) == 0)
            return true;
    }
    return false;
}

static ze_result_t make_code(ze_module_handle_t module, const char *name, const xpud_kernel **code)
{
    const xpud_module *loaded;
    ze_result_t result = module_use(module, &loaded);
    if (result)
        return result;
    if (!module_has_kernel(module, name))
        return result_fail(ZE_RESULT_ERROR_INVALID_KERNEL_NAME, "the module has no kernel '%s'",
                           name);
    xpud_status status = xpud_module_find_kernel(loaded, name, code);
    /* If the compiler's time limit were a lack of memory, DPC++ would compile a second time. */
    if (status != XPUD_ERROR_BUILD_FAILED && status != XPUD_ERROR_UNSUPPORTED &&
        status != XPUD_ERROR_LIMIT)
        return context_report(module->context, status);
    /* The module's build log is out by now, and DPC++ would show nothing but a number. */
    fprintf(stderr, "xpud: %s\n", xpud_last_error());
    return result_fail(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, "%s", xpud_last_error());
}

static void destroy_kernel(struct handle *handle)
{
    ze_kernel_handle_t kernel = (ze_kernel_handle_t)handle;
    handle_unref(kernel->module);
    free(kernel);
}

static ze_result_t kernel_new(ze_module_handle_t module, const xpud_kernel *code,
                              ze_kernel_handle_t *made)
{
    const xpud_kernel_info *info = xpud_kernel_get_info(code);
    uint64_t value_bytes = 0;
    for (uint32_t i = 0; i < info->param_count; i++)
        value_bytes += info->params[i]->size;
    if (value_bytes > LIMIT_ARG_BYTES)
        return result_fail(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
                           "kernel %s: its arguments take more than the limit of %d bytes",
                           info->name, LIMIT_ARG_BYTES);
    ze_kernel_handle_t kernel =
        calloc(1, sizeof *kernel + info->param_count * sizeof *kernel->arguments + value_bytes);
    if (!kernel)
        return result_no_memory();
    handle_init(&kernel->handle, HANDLE_KERNEL, destroy_kernel);
    kernel->module = handle_ref(module);
    kernel->code = code;
    kernel->info = info;
    kernel->device = module->context->device->info->properties;
    for (int axis = 0; axis < 3; axis++)
        kernel->group[axis] = MAX(info->required_group[axis], 1);
    kernel->values = (uint8_t *)&kernel->arguments[info->param_count];
    for (uint32_t i = 0; i < info->param_count; i++) {
        kernel->arguments[i].offset = kernel->value_bytes;
        kernel->value_bytes += info->params[i]->size;
    }
    *made = kernel;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelCreate(ze_module_handle_t hModule, const ze_kernel_desc_t *desc,
                           ze_kernel_handle_t *phKernel)
{
    if (!handle_is(hModule, HANDLE_MODULE))
        return result_bad_handle();
    if (!desc || !desc->pKernelName || !phKernel)
        return result_null_pointer();
    *phKernel = NULL;
    const xpud_kernel *code = NULL;
    ze_result_t result = make_code(hModule, desc->pKernelName, &code);
    return result ? result : kernel_new(hModule, code, phKernel);
}

ze_result_t zeKernelDestroy(ze_kernel_handle_t hKernel)
{
    return handle_release(hKernel, HANDLE_KERNEL);
}

/* ---- Settings ---- */

static bool is_integer_size(size_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

/*
 * Intel's driver takes an integer of another size than its parameter's, so programs pass an int for
 * a size_t, and the reverse. This allows it where the number cannot change: it is not negative, and
 * fits both sizes.
 */
static bool integer_fits(const xpud_param_info *param, const void *value, size_t size)
{
    if (param->kind != XPUD_ARG_VALUE || param->type < XPUD_TYPE_I8 ||
        param->type > XPUD_TYPE_U64 || param->lanes != 1 || !value || !is_integer_size(size))
        return false;
    uint64_t number = 0;
    memcpy(&number, value, size);
    return number >> (8 * MIN(size, param->size) - 1) == 0;
}

/* A NULL value stands for zeros: DPC++ passes any 8 bytes that are all zero that way. */
ze_result_t zeKernelSetArgumentValue(ze_kernel_handle_t hKernel, uint32_t argIndex, size_t argSize,
                                     const void *pArgValue)
{
    if (!handle_is(hKernel, HANDLE_KERNEL))
        return result_bad_handle();
    const xpud_kernel_info *info = hKernel->info;
    if (argIndex >= info->param_count)
        return result_fail(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
                           "it has %u arguments, so none at index %u, in kernel %s",
                           info->param_count, argIndex, info->name);
    const xpud_param_info *param = info->params[argIndex];
    struct kernel_argument *argument = &hKernel->arguments[argIndex];
    bool is_null_pointer = param->kind == XPUD_ARG_POINTER && !pArgValue;
    if (param->kind == XPUD_ARG_LOCAL)
        argument->local_size = MAX(argSize, 1);
    else if (argSize != param->size && !is_null_pointer && !integer_fits(param, pArgValue, argSize))
        return result_fail(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
                           "the argument at index %u (%s) takes %u bytes, not %zu, in kernel %s",
                           argIndex, param->type_name, param->size, argSize, info->name);
    memset(hKernel->values + argument->offset, 0, param->size);
    if (pArgValue)
        memcpy(hKernel->values + argument->offset, pArgValue, MIN(argSize, param->size));
    argument->is_set = true;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetGlobalOffsetExp(ze_kernel_handle_t hKernel, uint32_t offsetX,
                                       uint32_t offsetY, uint32_t offsetZ)
{
    if (!handle_is(hKernel, HANDLE_KERNEL))
        return result_bad_handle();
    memcpy(hKernel->offset, (uint32_t[]){offsetX, offsetY, offsetZ}, sizeof hKernel->offset);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetIndirectAccess(ze_kernel_handle_t hKernel,
                                      ze_kernel_indirect_access_flags_t flags)
{
    if (!handle_is(hKernel, HANDLE_KERNEL))
        return result_bad_handle();
    if (flags & ~(ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE |
                  ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED))
        return result_fail(ZE_RESULT_ERROR_INVALID_ENUMERATION,
                           "0x%x is no set of indirect access flags", flags);
    hKernel->indirect_access = flags;
    return ZE_RESULT_SUCCESS;
}

/* This is only advice, and the daemon has no way to take it. */
ze_result_t zeKernelSetCacheConfig(ze_kernel_handle_t hKernel, ze_cache_config_flags_t flags)
{
    if (!handle_is(hKernel, HANDLE_KERNEL))
        return result_bad_handle();
    if (flags & ~(ZE_CACHE_CONFIG_FLAG_LARGE_SLM | ZE_CACHE_CONFIG_FLAG_LARGE_DATA))
        return result_fail(ZE_RESULT_ERROR_INVALID_ENUMERATION,
                           "0x%x is no set of cache configuration flags", flags);
    return ZE_RESULT_SUCCESS;
}

/* ---- Queries ---- */

uint64_t kernel_local_bytes(ze_kernel_handle_t kernel)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < kernel->info->param_count; i++) {
        size_t size = kernel->arguments[i].local_size;
        if (size > 0)
            bytes = round_up(bytes, LOCAL_ARG_ALIGNMENT) + MIN(size, UINT32_MAX);
    }
    return bytes + kernel->info->local_bytes;
}

ze_result_t zeKernelGetIndirectAccess(ze_kernel_handle_t hKernel,
                                      ze_kernel_indirect_access_flags_t *pFlags)
{
    return HANDLE_ANSWER(hKernel, HANDLE_KERNEL, pFlags, hKernel->indirect_access);
}

ze_result_t zeKernelGetName(ze_kernel_handle_t hKernel, size_t *pSize, char *pName)
{
    if (!handle_is(hKernel, HANDLE_KERNEL))
        return result_bad_handle();
    return answer_with_text(hKernel->info->name, pSize, pName);
}

ze_result_t zeKernelGetSourceAttributes(ze_kernel_handle_t hKernel, uint32_t *pSize, char **pString)
{
    if (!handle_is(hKernel, HANDLE_KERNEL))
        return result_bad_handle();
    if (!pSize)
        return result_null_pointer();
    size_t size = pString ? *pSize : 0;
    answer_with_text(hKernel->info->attributes, &size, pString ? *pString : NULL);
    *pSize = (uint32_t)size;
    return ZE_RESULT_SUCCESS;
}

static void fill_extensions(const xpud_kernel_info *info, void *next)
{
    ze_kernel_preferred_group_size_properties_t *preferred =
        api_find_extension(next, ZE_STRUCTURE_TYPE_KERNEL_PREFERRED_GROUP_SIZE_PROPERTIES);
    if (preferred)
        preferred->preferredMultiple = info->group_size_multiple;
    struct max_group_size_properties *largest = api_find_extension(next, TYPE_MAX_GROUP_SIZE);
    if (largest)
        largest->max_group_size = info->max_group_size;
}

ze_result_t zeKernelGetProperties(ze_kernel_handle_t hKernel,
                                  ze_kernel_properties_t *pKernelProperties)
{
    if (!handle_is(hKernel, HANDLE_KERNEL))
        return result_bad_handle();
    if (!pKernelProperties)
        return result_null_pointer();
    const xpud_kernel_info *info = hKernel->info;
    uint32_t sub_group_size = (uint32_t)MAX(info->sub_group_size, 1);
    bool requires_size = strstr(info->attributes, "intel_reqd_sub_group_size(");
    API_FILL(pKernelProperties, .numKernelArgs = info->param_count,
             .requiredGroupSizeX = info->required_group[0],
             .requiredGroupSizeY = info->required_group[1],
             .requiredGroupSizeZ = info->required_group[2],
             .requiredSubgroupSize = requires_size ? sub_group_size : 0,
             .maxSubgroupSize = sub_group_size,
             .maxNumSubgroups = (info->max_group_size + sub_group_size - 1) / sub_group_size,
             .localMemSize = (uint32_t)MIN(kernel_local_bytes(hKernel), UINT32_MAX),
             .privateMemSize = (uint32_t)MIN(info->private_bytes, UINT32_MAX));
    fill_extensions(info, pKernelProperties->pNext);
    return ZE_RESULT_SUCCESS;
}
