/* Converts a device's properties from the protocol's message to the public struct. */
#pragma once

#include <xpud.h>

#include "proto/xpud.pb-c.h"

/* `properties` will point into `message`, which must have passed device_message_is_complete. */
void properties_from_message(xpud_device_properties *properties,
                             const Xpud__DeviceProperties *message);
