/*
 * OpenCL's extensions and the optional features of OpenCL C, and which devices have each. The
 * platform reports them, and the compiler defines their macros, from this one table. It is in a
 * header because the platform links nothing of proto/.
 */
#pragma once

/* Which devices have a feature. */
enum feature_holders {
    FEATURE_ALWAYS,
    FEATURE_WITH_HALF,
    FEATURE_WITH_DOUBLE,
    FEATURE_WITH_FLOAT_ATOMICS, /* kernels/library has them, but some of Intel's drivers do not */
    FEATURE_WITH_IMAGES,        /* the devices whose code kernels/library is part of */
    FEATURE_ON_NVIDIA,
    FEATURE_ABSENT, /* listed because clang's header would claim it */
};

/* What defines a feature's macro in a kernel's source. */
enum feature_macro {
    MACRO_NONE, /* the feature is one of the host's API */
    MACRO_FROM_CLANG,
    MACRO_FROM_HEADER, /* clang's header of built-in functions */
};

struct opencl_feature {
    const char *name; /* an extension's starts with "cl_" */
    enum feature_holders holders;
    enum feature_macro macro;
};

static const struct opencl_feature opencl_features[] = {
    {"cl_ext_float_atomics", FEATURE_WITH_FLOAT_ATOMICS, MACRO_FROM_HEADER},
    {"cl_ext_image_raw10_raw12", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"cl_intel_required_subgroup_size", FEATURE_ALWAYS, MACRO_NONE},
    {"cl_intel_subgroups", FEATURE_ALWAYS, MACRO_FROM_CLANG},
    {"cl_intel_unified_shared_memory", FEATURE_ALWAYS, MACRO_NONE},
    {"cl_khr_3d_image_writes", FEATURE_WITH_IMAGES, MACRO_FROM_CLANG},
    {"cl_khr_byte_addressable_store", FEATURE_ALWAYS, MACRO_FROM_CLANG},
    {"cl_khr_depth_images", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"cl_khr_device_uuid", FEATURE_ALWAYS, MACRO_NONE},
    {"cl_khr_extended_bit_ops", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"cl_khr_extended_versioning", FEATURE_ALWAYS, MACRO_NONE},
    {"cl_khr_fp16", FEATURE_WITH_HALF, MACRO_FROM_CLANG},
    {"cl_khr_fp64", FEATURE_WITH_DOUBLE, MACRO_FROM_CLANG},
    {"cl_khr_global_int32_base_atomics", FEATURE_ALWAYS, MACRO_FROM_CLANG},
    {"cl_khr_global_int32_extended_atomics", FEATURE_ALWAYS, MACRO_FROM_CLANG},
    {"cl_khr_icd", FEATURE_ALWAYS, MACRO_NONE},
    {"cl_khr_il_program", FEATURE_ALWAYS, MACRO_NONE},
    {"cl_khr_image2d_from_buffer", FEATURE_WITH_IMAGES, MACRO_NONE},
    {"cl_khr_int64_base_atomics", FEATURE_ALWAYS, MACRO_FROM_CLANG},
    {"cl_khr_int64_extended_atomics", FEATURE_ALWAYS, MACRO_FROM_CLANG},
    {"cl_khr_integer_dot_product", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"cl_khr_kernel_clock", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"cl_khr_local_int32_base_atomics", FEATURE_ALWAYS, MACRO_FROM_CLANG},
    {"cl_khr_local_int32_extended_atomics", FEATURE_ALWAYS, MACRO_FROM_CLANG},
    {"cl_khr_subgroup_ballot", FEATURE_ALWAYS, MACRO_FROM_HEADER},
    {"cl_khr_subgroup_clustered_reduce", FEATURE_ALWAYS, MACRO_FROM_HEADER},
    {"cl_khr_subgroup_extended_types", FEATURE_ALWAYS, MACRO_FROM_HEADER},
    {"cl_khr_subgroup_non_uniform_arithmetic", FEATURE_ALWAYS, MACRO_FROM_HEADER},
    {"cl_khr_subgroup_non_uniform_vote", FEATURE_ALWAYS, MACRO_FROM_HEADER},
    {"cl_khr_subgroup_rotate", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"cl_khr_subgroup_shuffle", FEATURE_ALWAYS, MACRO_FROM_HEADER},
    {"cl_khr_subgroup_shuffle_relative", FEATURE_ALWAYS, MACRO_FROM_HEADER},
    {"cl_khr_subgroups", FEATURE_ALWAYS, MACRO_FROM_CLANG},
    {"cl_nv_device_attribute_query", FEATURE_ON_NVIDIA, MACRO_NONE},
    {"__opencl_c_3d_image_writes", FEATURE_WITH_IMAGES, MACRO_FROM_CLANG},
    {"__opencl_c_atomic_order_acq_rel", FEATURE_ALWAYS, MACRO_FROM_CLANG},
    {"__opencl_c_atomic_order_seq_cst", FEATURE_ALWAYS, MACRO_FROM_CLANG},
    {"__opencl_c_atomic_scope_all_devices", FEATURE_ALWAYS, MACRO_FROM_HEADER},
    {"__opencl_c_atomic_scope_device", FEATURE_ALWAYS, MACRO_FROM_HEADER},
    {"__opencl_c_device_enqueue", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"__opencl_c_ext_fp16_global_atomic_add", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"__opencl_c_ext_fp16_global_atomic_load_store", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"__opencl_c_ext_fp16_global_atomic_min_max", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"__opencl_c_ext_fp16_local_atomic_add", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"__opencl_c_ext_fp16_local_atomic_load_store", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"__opencl_c_ext_fp16_local_atomic_min_max", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"__opencl_c_ext_fp32_global_atomic_add", FEATURE_WITH_FLOAT_ATOMICS, MACRO_FROM_HEADER},
    {"__opencl_c_ext_fp32_global_atomic_min_max", FEATURE_WITH_FLOAT_ATOMICS, MACRO_FROM_HEADER},
    {"__opencl_c_ext_fp32_local_atomic_add", FEATURE_WITH_FLOAT_ATOMICS, MACRO_FROM_HEADER},
    {"__opencl_c_ext_fp32_local_atomic_min_max", FEATURE_WITH_FLOAT_ATOMICS, MACRO_FROM_HEADER},
    {"__opencl_c_ext_fp64_global_atomic_add", FEATURE_WITH_FLOAT_ATOMICS, MACRO_FROM_HEADER},
    {"__opencl_c_ext_fp64_global_atomic_min_max", FEATURE_WITH_FLOAT_ATOMICS, MACRO_FROM_HEADER},
    {"__opencl_c_ext_fp64_local_atomic_add", FEATURE_WITH_FLOAT_ATOMICS, MACRO_FROM_HEADER},
    {"__opencl_c_ext_fp64_local_atomic_min_max", FEATURE_WITH_FLOAT_ATOMICS, MACRO_FROM_HEADER},
    {"__opencl_c_ext_image_raw10_raw12", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"__opencl_c_fp64", FEATURE_WITH_DOUBLE, MACRO_FROM_CLANG},
    {"__opencl_c_generic_address_space", FEATURE_ALWAYS, MACRO_FROM_CLANG},
    {"__opencl_c_images", FEATURE_WITH_IMAGES, MACRO_FROM_CLANG},
    {"__opencl_c_int64", FEATURE_ALWAYS, MACRO_FROM_HEADER},
    {"__opencl_c_integer_dot_product_input_4x8bit", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"__opencl_c_integer_dot_product_input_4x8bit_packed", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"__opencl_c_kernel_clock_scope_device", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"__opencl_c_kernel_clock_scope_sub_group", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"__opencl_c_kernel_clock_scope_work_group", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"__opencl_c_pipes", FEATURE_ABSENT, MACRO_FROM_HEADER},
    {"__opencl_c_program_scope_global_variables", FEATURE_ALWAYS, MACRO_FROM_CLANG},
    {"__opencl_c_read_write_images", FEATURE_WITH_IMAGES, MACRO_FROM_CLANG},
    {"__opencl_c_subgroups", FEATURE_ALWAYS, MACRO_FROM_CLANG},
    {"__opencl_c_work_group_collective_functions", FEATURE_ALWAYS, MACRO_FROM_HEADER},
};
