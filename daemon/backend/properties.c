#include "daemon/backend/properties.h"

#include <assert.h>
#include <stdbool.h>

#include "proto/base/util.h"

void device_record_init(struct device_record *record)
{
    *record = (struct device_record){
        .device = XPUD__DEVICE__INIT,
        .properties = XPUD__DEVICE_PROPERTIES__INIT,
    };
    Xpud__DeviceProperties *properties = &record->properties;
    record->device.properties = properties;
    record->device.uuid = (ProtobufCBinaryData){UUID_BYTES, record->uuid};
    record->device.parent_uuid.data = record->parent_uuid;
    properties->is_available = true;
    properties->max_work_item_dimensions = 3;
    properties->n_max_work_item_sizes = 3;
    properties->max_work_item_sizes = record->max_work_item_sizes;
    properties->n_max_work_groups = 3;
    properties->max_work_groups = record->max_work_groups;
    properties->sub_group_sizes = record->sub_group_sizes;
    properties->half_fp_config = record->half_fp_config;
    properties->single_fp_config = record->single_fp_config;
    properties->double_fp_config = record->double_fp_config;
    properties->defaults = record->defaults;
}

void device_record_mark_default(struct device_record *record, const char *name)
{
    assert(
        protobuf_c_message_descriptor_get_field_by_name(record->properties.base.descriptor, name));
    assert(record->properties.n_defaults < LENGTH(record->defaults));
    record->defaults[record->properties.n_defaults++] = (char *)name;
}

void device_record_finish(struct device_record *record)
{
    Xpud__DeviceProperties *properties = &record->properties;
    const struct {
        const char *name;
        uint32_t *value;
        uint32_t fallback;
    } fields[] = {
        {"gpu_eu_count", &properties->gpu_eu_count, 512},
        {"gpu_eu_count_per_subslice", &properties->gpu_eu_count_per_subslice, 8},
        {"gpu_eu_simd_width", &properties->gpu_eu_simd_width, 8},
        {"gpu_hw_threads_per_eu", &properties->gpu_hw_threads_per_eu, 8},
    };
    for (size_t i = 0; i < LENGTH(fields); i++) {
        if (*fields[i].value == 0) {
            *fields[i].value = fields[i].fallback;
            device_record_mark_default(record, fields[i].name);
        }
    }
}
