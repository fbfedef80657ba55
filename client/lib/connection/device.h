/* A device's description, in the daemon's form and the public one. */
#pragma once

#include <xpud.h>

#include "proto/base/failure.h"
#include "proto/base/text.h"

struct device {
    const Xpud__DeviceProperties *properties;
    xpud_device_properties public_properties;
    bool denied; /* to this tenant */
    xpud_device_info info;
    struct short_text uuid_text;
};

/* It points into `list`. */
bool device_init(struct device *device, const Xpud__DeviceList *list, uint32_t index,
                 struct failure *failure);

/* NULL if the connection has none of that index. */
const struct device *device_get(const xpud_connection *connection, uint32_t index,
                                struct failure *failure);
