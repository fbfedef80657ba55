/* Sysman's entry points whose parameters have types that only newer headers declare. */
#pragma once

#include "client/level_zero/device/device.h"

/* Implement zesDriverGetExtensionProperties and zesDriverGetDeviceByUuidExp. */
ze_result_t sysman_list_extensions(zes_driver_handle_t driver, uint32_t *count, void *extensions);
ze_result_t sysman_find_device(zes_driver_handle_t driver, xpud_uuid uuid,
                               zes_device_handle_t *device, ze_bool_t *on_subdevice,
                               uint32_t *subdevice);
