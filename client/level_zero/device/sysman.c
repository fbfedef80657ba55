/*
 * Sysman's drivers and devices, which are the core API's own handles. So it makes no difference
 * whether a program calls zesInit or sets $ZES_ENABLE_SYSMAN.
 */
#include "client/level_zero/device/sysman.h"

#include <stdio.h>
#include <string.h>

#include "proto/base/util.h"

/* The type and the layout of zes_device_ext_properties_t, which only newer headers declare. */
#define TYPE_DEVICE_IDENTITY 0x2d
struct device_identity {
    zes_structure_type_t stype;
    void *pNext;
    ze_device_uuid_t uuid;
    ze_device_type_t type;
    ze_device_property_flags_t flags;
};

ze_result_t zesInit(UNUSED uint32_t flags)
{
    return zeInit(0);
}

ze_result_t sysman_list_extensions(zes_driver_handle_t driver, uint32_t *count,
                                   UNUSED void *extensions)
{
    return HANDLE_ANSWER(driver, HANDLE_DRIVER, count, 0);
}

ze_result_t sysman_find_device(zes_driver_handle_t driver, xpud_uuid uuid,
                               zes_device_handle_t *device, ze_bool_t *on_subdevice,
                               uint32_t *subdevice)
{
    if (!on_subdevice || !subdevice)
        return result_null_pointer();
    ze_result_t result = handle_check(driver, HANDLE_DRIVER, device);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    if (memcmp(&uuid, &driver->device->info->uuid, sizeof uuid) != 0)
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                           "this driver handle has no device of that UUID");
    *device = driver->device;
    *on_subdevice = false;
    *subdevice = 0;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceGetProperties(zes_device_handle_t hDevice,
                                   zes_device_properties_t *pProperties)
{
    ze_result_t result = handle_check(hDevice, HANDLE_DEVICE, pProperties);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    /* Programs leave `core` uninitialised, so its pNext cannot be followed. */
    ze_device_properties_t core = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    if (pProperties->core.stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2)
        core.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    zeDeviceGetProperties(hDevice, &core);

    const xpud_device_properties *in = hDevice->info->properties;
    API_FILL(pProperties, .core = core, .serialNumber = "unknown", .boardNumber = "unknown");
    snprintf(pProperties->brandName, sizeof pProperties->brandName, "%s", in->vendor);
    snprintf(pProperties->modelName, sizeof pProperties->modelName, "%s", in->name);
    snprintf(pProperties->vendorName, sizeof pProperties->vendorName, "%s", in->vendor);
    snprintf(pProperties->driverVersion, sizeof pProperties->driverVersion, "%s", xpud_version());
    struct device_identity *identity = api_find_extension(pProperties->pNext, TYPE_DEVICE_IDENTITY);
    if (identity)
        API_FILL(identity, .uuid = core.uuid, .type = core.type, .flags = core.flags);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceGetState(zes_device_handle_t hDevice, zes_device_state_t *pState)
{
    ze_result_t result = handle_check(hDevice, HANDLE_DEVICE, pState);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    API_FILL(pState, .repaired = ZES_REPAIR_STATUS_UNSUPPORTED);
    return zeDeviceGetStatus(hDevice);
}
