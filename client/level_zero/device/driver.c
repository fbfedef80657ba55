/* Initialising, and the entry points on driver handles. */
#include "client/level_zero/device/driver.h"

#include <stdio.h>
#include <string.h>

#include "client/level_zero/device/discovery.h"
#include "proto/base/util.h"

/* Programs compare this before they call later functions, of which we have all that fit xpud. */
#define API_VERSION ZE_MAKE_VERSION(1, 9)

#define DRIVER_TYPE_GPU ZE_BIT(0)

struct driver_extension {
    const char *name;
    uint32_t version;
};

static const struct driver_extension extensions[] = {
    {ZE_EU_COUNT_EXT_NAME, ZE_MAKE_VERSION(1, 0)},
    {ZE_FLOAT_ATOMICS_EXT_NAME, ZE_MAKE_VERSION(1, 0)},
    {ZE_GLOBAL_OFFSET_EXP_NAME, ZE_MAKE_VERSION(1, 0)},
    {ZE_MEMORY_FREE_POLICIES_EXT_NAME, ZE_MAKE_VERSION(1, 0)},
    {ZE_MODULE_PROGRAM_EXP_NAME, ZE_MAKE_VERSION(1, 0)},
    {ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME, ZE_MAKE_VERSION(1, 0)},
    {ZE_SUBGROUPS_EXT_NAME, ZE_MAKE_VERSION(1, 0)},
    {"ZE_experimental_event_pool_counter_based", ZE_MAKE_VERSION(1, 0)},
    {"ZE_experimental_immediate_command_list_append", ZE_MAKE_VERSION(1, 0)},
    {"ZE_experimental_event_query_timestamps", ZE_MAKE_VERSION(1, 0)},
    {"ZE_extension_device_cache_line_size", ZE_MAKE_VERSION(1, 0)},
    {"ZE_extension_event_query_kernel_timestamps", ZE_MAKE_VERSION(1, 0)},
};

ze_result_t zeInit(ze_init_flags_t flags)
{
    if (flags != 0 && !(flags & ZE_INIT_FLAG_GPU_ONLY))
        return result_fail(ZE_RESULT_ERROR_UNINITIALIZED, "xpud's devices all count as GPUs");
    return discovery_get_devices() ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNINITIALIZED;
}

ze_result_t zeDriverGet(uint32_t *pCount, ze_driver_handle_t *phDrivers)
{
    if (!pCount)
        return result_null_pointer();
    struct device_list *list = discovery_get_devices();
    if (!list) {
        *pCount = 0;
        return ZE_RESULT_ERROR_UNINITIALIZED;
    }
    for (uint32_t i = 0, count = api_list(list->count, pCount, phDrivers); i < count; i++)
        phDrivers[i] = &list->devices[i].driver;
    return ZE_RESULT_SUCCESS;
}

ze_result_t driver_init_drivers(uint32_t *count, ze_driver_handle_t *drivers,
                                const struct driver_types *types)
{
    if (!count || !types)
        return result_null_pointer();
    if (types->flags & DRIVER_TYPE_GPU)
        return zeDriverGet(count, drivers);
    *count = 0;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetApiVersion(ze_driver_handle_t hDriver, ze_api_version_t *version)
{
    return HANDLE_ANSWER(hDriver, HANDLE_DRIVER, version, (ze_api_version_t)API_VERSION);
}

ze_result_t zeDriverGetProperties(ze_driver_handle_t hDriver,
                                  ze_driver_properties_t *pDriverProperties)
{
    ze_result_t result = handle_check(hDriver, HANDLE_DRIVER, pDriverProperties);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    /* The layout is Intel's, which programs decode. */
    API_FILL(pDriverProperties, .driverVersion = XPUD_VERSION_MAJOR << 24 |
                                                 XPUD_VERSION_MINOR << 16 | XPUD_VERSION_PATCH);
    /* Each driver handle needs a UUID of its own, so it scrambles its device's. */
    memcpy(pDriverProperties->uuid.id, hDriver->device->info->uuid.bytes, sizeof(xpud_uuid));
    for (size_t i = 0; i < strlen("xpud"); i++)
        pDriverProperties->uuid.id[i] ^= (uint8_t) "xpud"[i];

    ze_driver_memory_free_ext_properties_t *freeing = api_find_extension(
        pDriverProperties->pNext, ZE_STRUCTURE_TYPE_DRIVER_MEMORY_FREE_EXT_PROPERTIES);
    if (freeing)
        freeing->freePolicies = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE |
                                ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetIpcProperties(ze_driver_handle_t hDriver,
                                     ze_driver_ipc_properties_t *pIpcProperties)
{
    ze_result_t result = handle_check(hDriver, HANDLE_DRIVER, pIpcProperties);
    if (result == ZE_RESULT_SUCCESS)
        pIpcProperties->flags = ZE_IPC_PROPERTY_FLAG_MEMORY | ZE_IPC_PROPERTY_FLAG_EVENT_POOL;
    return result;
}

ze_result_t zeDriverGetExtensionProperties(ze_driver_handle_t hDriver, uint32_t *pCount,
                                           ze_driver_extension_properties_t *pExtensionProperties)
{
    ze_result_t result = handle_check(hDriver, HANDLE_DRIVER, pCount);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    uint32_t count = api_list(LENGTH(extensions), pCount, pExtensionProperties);
    for (uint32_t i = 0; i < count; i++) {
        ze_driver_extension_properties_t *out = &pExtensionProperties[i];
        *out = (ze_driver_extension_properties_t){.version = extensions[i].version};
        snprintf(out->name, sizeof out->name, "%s", extensions[i].name);
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetLastErrorDescription(ze_driver_handle_t hDriver, const char **ppString)
{
    return HANDLE_ANSWER(hDriver, HANDLE_DRIVER, ppString, result_last_description());
}

ze_result_t zeDeviceGet(ze_driver_handle_t hDriver, uint32_t *pCount, ze_device_handle_t *phDevices)
{
    ze_result_t result = handle_check(hDriver, HANDLE_DRIVER, pCount);
    if (result == ZE_RESULT_SUCCESS && api_list(1, pCount, phDevices))
        phDevices[0] = hDriver->device;
    return result;
}
