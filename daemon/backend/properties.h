/* Storage for the description that a backend's list_devices builds, and its defaults. */
#pragma once

#include "proto/limits.h"
#include "proto/xpud.pb-c.h"

/*
 * A device's description, with the arrays that its protobuf messages point to. Because of those
 * pointers, it must not be moved after device_record_init.
 */
struct device_record {
    Xpud__Device device;
    Xpud__DeviceProperties properties;
    uint8_t uuid[UUID_BYTES];
    uint8_t parent_uuid[UUID_BYTES]; /* used only if device.parent_uuid.len is set */
    uint32_t max_work_item_sizes[3];
    uint32_t max_work_groups[3];
    uint32_t sub_group_sizes[8]; /* these lists start empty: set their counts in `properties` */
    Xpud__FpConfig half_fp_config[8];
    Xpud__FpConfig single_fp_config[8];
    Xpud__FpConfig double_fp_config[8];
    char *defaults[64];
};

void device_record_init(struct device_record *record);

/* Notes that the named property holds an assumed value, and not one that the driver reported. */
void device_record_mark_default(struct device_record *record, const char *name);

/* Gives each of the four gpu_ properties that is still zero the default that PyTorch uses. */
void device_record_finish(struct device_record *record);
