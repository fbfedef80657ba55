/* One device's description: the daemon's message, and the public structs made from it. */
#pragma once

#include <xpud.h>

#include "proto/base/failure.h"
#include "proto/base/text.h"

struct listed_device {
    const Xpud__DeviceProperties *properties;
    xpud_device_properties public_properties;
    bool denied; /* the configuration does not let this tenant use the device */
    xpud_device_info info;
    struct short_text uuid_text;
};

/* Describes device `index` of `list`. The record points into `list`, which must outlive it. */
bool listed_device_init(struct listed_device *device, const Xpud__DeviceList *list, uint32_t index,
                        struct failure *failure);
