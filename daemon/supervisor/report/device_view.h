/*
 * Describes the devices to one tenant: the sizes of memory are those that the tenant can use, and a
 * device that it may not use is marked as denied. A description lasts until the next call.
 */
#pragma once

#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/model/model.h"

/* Fills `list` with each device's description, for a tenant with these limits. */
void device_list_all(struct model *model, const struct limits *limits,
                     Xpud__Device *list[MAX_DEVICES]);

/* As device_list_all, and adds the sensors' readings of the devices that the tenant may use. */
void device_describe_all(struct model *model, const struct limits *limits,
                         Xpud__Device *list[MAX_DEVICES]);
