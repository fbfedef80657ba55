#include "daemon/backend/level_zero/api.h"

#include <string.h>

#include "proto/base/util.h"

#define MAX_EXTENSIONS 192

static const struct {
    ze_result_t result;
    Xpud__Code code;
    const char *reason;
} results[] = {
    {ZE_RESULT_ERROR_DEVICE_LOST, XPUD__CODE__DEVICE_FAULT, "the device was lost"},
    {ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET, XPUD__CODE__DEVICE_FAULT, "the device needs a reset"},
    {ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, XPUD__CODE__OUT_OF_MEMORY, "out of host memory"},
    {ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, XPUD__CODE__OUT_OF_MEMORY, "out of device memory"},
    {ZE_RESULT_ERROR_UNSUPPORTED_SIZE, XPUD__CODE__OUT_OF_MEMORY, "too large for the device"},
    {ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, XPUD__CODE__BUILD_FAILED, "the build failed"},
    {ZE_RESULT_ERROR_MODULE_LINK_FAILURE, XPUD__CODE__BUILD_FAILED, "the link failed"},
    {ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED, XPUD__CODE__BAD_MODULE, "a symbol is undefined"},
    {ZE_RESULT_ERROR_INVALID_NATIVE_BINARY, XPUD__CODE__BAD_MODULE, "not code for this device"},
    {ZE_RESULT_ERROR_INVALID_KERNEL_NAME, XPUD__CODE__BAD_MODULE, "the module has no such kernel"},
    {ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION, XPUD__CODE__BAD_GEOMETRY,
     "the driver refuses the work-group"},
    {ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION, XPUD__CODE__BAD_GEOMETRY,
     "the driver refuses the range"},
    {ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE, XPUD__CODE__INVALID_ARGUMENT,
     "the driver expects another size"},
    {ZE_RESULT_ERROR_INVALID_ARGUMENT, XPUD__CODE__INVALID_ARGUMENT, "the driver refuses it"},
    {ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS, XPUD__CODE__DENIED, "permission denied"},
    {ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, XPUD__CODE__UNSUPPORTED, "the driver does not offer it"},
    {ZE_RESULT_ERROR_INVALID_ENUMERATION, XPUD__CODE__UNSUPPORTED,
     "the driver or the validation layer does not know a flag"},
    {ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE, XPUD__CODE__UNSUPPORTED,
     "a library that the driver needs is missing"},
};

bool api_has_extension(ze_driver_handle_t driver, const char *name)
{
    /* Zeroed, because loader 1.20's validation layer reads this output as a chain of structs. */
    ze_driver_extension_properties_t extensions[MAX_EXTENSIONS] = {0};
    uint32_t count = MAX_EXTENSIONS;
    if (zeDriverGetExtensionProperties(driver, &count, extensions) != ZE_RESULT_SUCCESS)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        if (strncmp(extensions[i].name, name, sizeof extensions[i].name) == 0)
            return true;
    }
    return false;
}

bool api_is_missing(ze_result_t result)
{
    /* The loader answers UNINITIALIZED for a call that a driver left out of its tables. */
    return result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE || result == ZE_RESULT_ERROR_UNINITIALIZED;
}

void api_set_failure(ze_result_t result, const char *action, struct failure *failure)
{
    for (size_t i = 0; i < LENGTH(results); i++) {
        if (results[i].result == result) {
            failure_set(failure, results[i].code, "cannot %s: %s", action, results[i].reason);
            return;
        }
    }
    fail(failure, SYSTEM, "cannot %s: Level Zero error 0x%x", action, (unsigned)result);
}
