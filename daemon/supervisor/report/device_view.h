/*
 * Describes the devices to one client: the sizes of memory are those that the client can use, and a
 * device that it may not use is marked as denied. A description lasts until the next call.
 */
#pragma once

#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/model/model.h"

/* Fills `list` with each device's description. */
void device_list_all(struct model *model, const struct client *client,
                     Xpud__Device *list[MAX_DEVICES]);

/* As device_list_all, and adds the sensors' readings of the devices that the client may use. */
void device_describe_all(struct model *model, const struct client *client,
                         Xpud__Device *list[MAX_DEVICES]);
