#include "daemon/compiler/frontend/features.h"

#include "proto/base/util.h"

/* Which devices have a feature. A bundle is compiled with those that all devices have. */
enum holders {
    ALL,
    WITH_DOUBLE,
    CPU_AND_NVIDIA, /* kernels/library has it, but some of Intel's drivers do not */
    CPU_AND_INTEL,  /* it lets only some items of a sub-group make a call */
    NONE,
};

struct feature {
    const char *macro;
    enum holders holders;
};

/* Clang knows these, and has all others of their kind turned off. */
static const struct feature compiler_features[] = {
    {"cl_intel_subgroups", ALL},
    {"cl_khr_byte_addressable_store", ALL},
    {"cl_khr_fp16", ALL},
    {"cl_khr_fp64", WITH_DOUBLE},
    {"cl_khr_global_int32_base_atomics", ALL},
    {"cl_khr_global_int32_extended_atomics", ALL},
    {"cl_khr_int64_base_atomics", ALL},
    {"cl_khr_int64_extended_atomics", ALL},
    {"cl_khr_local_int32_base_atomics", ALL},
    {"cl_khr_local_int32_extended_atomics", ALL},
    {"cl_khr_subgroups", ALL},
    {"__opencl_c_atomic_order_acq_rel", ALL},
    {"__opencl_c_atomic_order_seq_cst", ALL},
    {"__opencl_c_fp64", WITH_DOUBLE},
    {"__opencl_c_generic_address_space", ALL},
    {"__opencl_c_program_scope_global_variables", ALL},
    {"__opencl_c_subgroups", ALL},
};

/* Clang's header defines these. Those that every device has are not listed. */
static const struct feature header_features[] = {
    {"cl_ext_float_atomics", CPU_AND_NVIDIA},
    {"cl_ext_image_raw10_raw12", NONE},
    {"cl_khr_depth_images", NONE},
    {"cl_khr_extended_bit_ops", NONE},
    {"cl_khr_integer_dot_product", NONE},
    {"cl_khr_kernel_clock", NONE},
    {"cl_khr_subgroup_ballot", CPU_AND_INTEL},
    {"cl_khr_subgroup_clustered_reduce", CPU_AND_INTEL},
    {"cl_khr_subgroup_non_uniform_arithmetic", CPU_AND_INTEL},
    {"cl_khr_subgroup_non_uniform_vote", CPU_AND_INTEL},
    {"cl_khr_subgroup_rotate", NONE},
    {"__opencl_c_device_enqueue", NONE},
    {"__opencl_c_ext_fp16_global_atomic_add", NONE},
    {"__opencl_c_ext_fp16_global_atomic_load_store", NONE},
    {"__opencl_c_ext_fp16_global_atomic_min_max", NONE},
    {"__opencl_c_ext_fp16_local_atomic_add", NONE},
    {"__opencl_c_ext_fp16_local_atomic_load_store", NONE},
    {"__opencl_c_ext_fp16_local_atomic_min_max", NONE},
    {"__opencl_c_ext_fp32_global_atomic_add", CPU_AND_NVIDIA},
    {"__opencl_c_ext_fp32_global_atomic_min_max", CPU_AND_NVIDIA},
    {"__opencl_c_ext_fp32_local_atomic_add", CPU_AND_NVIDIA},
    {"__opencl_c_ext_fp32_local_atomic_min_max", CPU_AND_NVIDIA},
    {"__opencl_c_ext_fp64_global_atomic_add", CPU_AND_NVIDIA},
    {"__opencl_c_ext_fp64_global_atomic_min_max", CPU_AND_NVIDIA},
    {"__opencl_c_ext_fp64_local_atomic_add", CPU_AND_NVIDIA},
    {"__opencl_c_ext_fp64_local_atomic_min_max", CPU_AND_NVIDIA},
    {"__opencl_c_ext_image_raw10_raw12", NONE},
    {"__opencl_c_images", NONE},
    {"__opencl_c_integer_dot_product_input_4x8bit", NONE},
    {"__opencl_c_integer_dot_product_input_4x8bit_packed", NONE},
    {"__opencl_c_kernel_clock_scope_device", NONE},
    {"__opencl_c_kernel_clock_scope_sub_group", NONE},
    {"__opencl_c_kernel_clock_scope_work_group", NONE},
    {"__opencl_c_pipes", NONE},
    {"__opencl_c_read_write_images", NONE},
};

static bool has_feature(const struct build_device *device, const struct feature *feature)
{
    switch (feature->holders) {
    case ALL:
        return true;
    case WITH_DOUBLE:
        return !device->lacks_double;
    case CPU_AND_NVIDIA:
        return device->kind == DEVICE_CPU || device->kind == DEVICE_NVIDIA;
    case CPU_AND_INTEL:
        return device->kind == DEVICE_CPU || device->kind == DEVICE_INTEL;
    default:
        return false;
    }
}

void features_add_option(const struct build_device *device, struct buffer *option)
{
    buffer_add_text(option, "-cl-ext=-all");
    for (size_t i = 0; i < LENGTH(compiler_features); i++) {
        if (has_feature(device, &compiler_features[i]))
            buffer_printf(option, ",+%s", compiler_features[i].macro);
    }
}

void features_add_header(const struct build_device *device, struct buffer *header)
{
    for (size_t i = 0; i < LENGTH(header_features); i++) {
        if (!has_feature(device, &header_features[i]))
            buffer_printf(header, "#undef %s\n", header_features[i].macro);
    }
}
