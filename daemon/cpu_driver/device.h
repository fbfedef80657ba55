/* The one device: its properties, and whether it is lost. Any thread may call these. */
#pragma once

#include "daemon/cpu_driver/api.h"

/* In one launch. Level Zero states the limit for each axis in 32 bits. */
#define DEVICE_MAX_GROUPS UINT32_MAX

extern const ze_device_uuid_t device_uuid;

ze_device_handle_t device_handle(void);

/* For good. The scheduler calls this, and wakes whoever waits. */
void device_lose(void);
bool device_is_lost(void);

void device_fill_table(ze_device_dditable_t *table);
