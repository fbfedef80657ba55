#include "daemon/compiler/frontend/features.h"

#include <string.h>

#include "proto/base/util.h"

#define GENERIC_SPACE "__opencl_c_generic_address_space"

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
    {GENERIC_SPACE, ALL},
    {"__opencl_c_program_scope_global_variables", ALL},
    {"__opencl_c_subgroups", ALL},
};

/* Clang's header defines these. */
static const struct feature header_features[] = {
    {"cl_ext_float_atomics", CPU_AND_NVIDIA},
    {"cl_ext_image_raw10_raw12", NONE},
    {"cl_ext_image_unorm_int_2_101010", NONE},
    {"cl_khr_depth_images", NONE},
    {"cl_khr_extended_bit_ops", NONE},
    {"cl_khr_integer_dot_product", NONE},
    {"cl_khr_kernel_clock", NONE},
    {"cl_khr_subgroup_ballot", CPU_AND_INTEL},
    {"cl_khr_subgroup_clustered_reduce", CPU_AND_INTEL},
    {"cl_khr_subgroup_extended_types", ALL},
    {"cl_khr_subgroup_non_uniform_arithmetic", CPU_AND_INTEL},
    {"cl_khr_subgroup_non_uniform_vote", CPU_AND_INTEL},
    {"cl_khr_subgroup_rotate", NONE},
    {"cl_khr_subgroup_shuffle", ALL},
    {"cl_khr_subgroup_shuffle_relative", ALL},
    {"__opencl_c_atomic_scope_all_devices", ALL},
    {"__opencl_c_atomic_scope_device", ALL},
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
    {"__opencl_c_images", NONE},
    {"__opencl_c_integer_dot_product_input_4x8bit", NONE},
    {"__opencl_c_integer_dot_product_input_4x8bit_packed", NONE},
    {"__opencl_c_kernel_clock_scope_device", NONE},
    {"__opencl_c_kernel_clock_scope_sub_group", NONE},
    {"__opencl_c_kernel_clock_scope_work_group", NONE},
    {"__opencl_c_pipes", NONE},
    {"__opencl_c_read_write_images", NONE},
    {"__opencl_c_work_group_collective_functions", ALL},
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

static bool hides(const char *word, const char *macro)
{
    return strncmp(word, "-U", 2) == 0 && strcmp(word + 2, macro) == 0;
}

static bool is_hidden(const struct build_options *options, const char *macro)
{
    for (size_t i = 0; i < options->count; i++) {
        if (hides(options->words[i], macro))
            return true;
    }
    return false;
}

bool features_is_hiding_option(const char *word)
{
    bool found = false;
    for (size_t i = 0; i < LENGTH(compiler_features); i++)
        found |= hides(word, compiler_features[i].macro);
    for (size_t i = 0; i < LENGTH(header_features); i++)
        found |= hides(word, header_features[i].macro);
    return found;
}

/* The generic address space changes what a plain pointer means, so hiding it turns it off. */
static bool is_generic_space(const struct feature *feature)
{
    return strcmp(feature->macro, GENERIC_SPACE) == 0;
}

void features_add_option(const struct build_device *device, const struct build_options *options,
                         struct buffer *option)
{
    buffer_add_text(option, "-cl-ext=-all");
    for (size_t i = 0; i < LENGTH(compiler_features); i++) {
        const struct feature *feature = &compiler_features[i];
        if (has_feature(device, feature) &&
            !(is_generic_space(feature) && is_hidden(options, feature->macro)))
            buffer_printf(option, ",+%s", feature->macro);
    }
}

void features_add_header(const struct build_device *device, const struct build_options *options,
                         struct buffer *header)
{
    for (size_t i = 0; i < LENGTH(compiler_features); i++) {
        const struct feature *feature = &compiler_features[i];
        if (!is_generic_space(feature) && is_hidden(options, feature->macro))
            buffer_printf(header, "#undef %s\n", feature->macro);
    }
    for (size_t i = 0; i < LENGTH(header_features); i++) {
        const struct feature *feature = &header_features[i];
        if (!has_feature(device, feature) || is_hidden(options, feature->macro))
            buffer_printf(header, "#undef %s\n", feature->macro);
    }
}
