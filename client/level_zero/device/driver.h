/* zeInitDrivers, which the oldest headers do not declare. */
#pragma once

#include "client/level_zero/device/device.h"

/* Has the layout of ze_init_driver_type_desc_t, which only newer headers declare. */
struct driver_types {
    ze_structure_type_t stype;
    const void *pNext;
    uint32_t flags;
};

/* Implements zeInitDrivers. */
ze_result_t driver_init_drivers(uint32_t *count, ze_driver_handle_t *drivers,
                                const struct driver_types *types);
