/* The public form of a device's properties. */
#pragma once

#include <xpud.h>

#include "proto/xpud.pb-c.h"

/* It points into `message`, which device_message_is_complete has passed. */
void properties_from_message(xpud_device_properties *properties,
                             const Xpud__DeviceProperties *message);
