#include "client/lib/connection/properties.h"

#include <string.h>

static uint32_t fp_bits(const Xpud__FpConfig *list, size_t count)
{
    uint32_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= (unsigned)list[i] < 32 ? 1U << list[i] : 0;
    return bits;
}

void properties_from_message(xpud_device_properties *properties,
                             const Xpud__DeviceProperties *message)
{
    *properties = (xpud_device_properties){
        .struct_size = sizeof *properties,
        .name = message->name,
        .device_type = message->device_type,
        .vendor = message->vendor,
        .driver_version = message->driver_version,
        .version = message->version,
        .platform_name = message->platform_name,
        .is_available = message->is_available,
        .max_parameter_size = message->max_parameter_size,
        .max_compute_units = message->max_compute_units,
        .max_work_item_dimensions = message->max_work_item_dimensions,
        .max_work_group_size = message->max_work_group_size,
        .max_num_sub_groups = message->max_num_sub_groups,
        .max_clock_frequency = message->max_clock_frequency,
        .address_bits = message->address_bits,
        .max_mem_alloc_size = message->max_mem_alloc_size,
        .mem_base_addr_align = message->mem_base_addr_align,
        .global_mem_size = message->global_mem_size,
        .global_mem_cache_type = message->global_mem_cache_type,
        .global_mem_cache_size = message->global_mem_cache_size,
        .global_mem_cache_line_size = message->global_mem_cache_line_size,
        .local_mem_type = message->local_mem_type,
        .local_mem_size = message->local_mem_size,
        .partition_max_sub_devices = message->partition_max_sub_devices,
        .profiling_timer_resolution = message->profiling_timer_resolution,
        .preferred_vector_width_char = message->preferred_vector_width_char,
        .preferred_vector_width_short = message->preferred_vector_width_short,
        .preferred_vector_width_int = message->preferred_vector_width_int,
        .preferred_vector_width_long = message->preferred_vector_width_long,
        .preferred_vector_width_float = message->preferred_vector_width_float,
        .preferred_vector_width_double = message->preferred_vector_width_double,
        .preferred_vector_width_half = message->preferred_vector_width_half,
        .native_vector_width_char = message->native_vector_width_char,
        .native_vector_width_short = message->native_vector_width_short,
        .native_vector_width_int = message->native_vector_width_int,
        .native_vector_width_long = message->native_vector_width_long,
        .native_vector_width_float = message->native_vector_width_float,
        .native_vector_width_double = message->native_vector_width_double,
        .native_vector_width_half = message->native_vector_width_half,
        .gpu_eu_count = message->gpu_eu_count,
        .gpu_eu_count_per_subslice = message->gpu_eu_count_per_subslice,
        .gpu_eu_simd_width = message->gpu_eu_simd_width,
        .gpu_hw_threads_per_eu = message->gpu_hw_threads_per_eu,
        .sub_group_sizes = message->sub_group_sizes,
        .sub_group_size_count = (uint32_t)message->n_sub_group_sizes,
        .half_fp_config = fp_bits(message->half_fp_config, message->n_half_fp_config),
        .single_fp_config = fp_bits(message->single_fp_config, message->n_single_fp_config),
        .double_fp_config = fp_bits(message->double_fp_config, message->n_double_fp_config),
        .defaults = (const char *const *)message->defaults,
        .default_count = (uint32_t)message->n_defaults,
    };
    for (int axis = 0; axis < 3; axis++) {
        properties->max_work_item_sizes[axis] = message->max_work_item_sizes[axis];
        properties->max_work_groups[axis] = message->max_work_groups[axis];
    }
}

bool xpud_property_is_default(const xpud_device_properties *properties, const char *name)
{
    for (uint32_t i = 0; properties && name && i < properties->default_count; i++) {
        if (strcmp(properties->defaults[i], name) == 0)
            return true;
    }
    return false;
}
