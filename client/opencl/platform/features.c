#include "client/opencl/platform/features.h"

#include <stdio.h>
#include <string.h>

#include "client/opencl/platform/device.h"
#include "proto/base/util.h"

enum feature_need {
    NEEDS_NOTHING,
    NEEDS_HALF,
    NEEDS_DOUBLE,
    NEEDS_FLOAT_ATOMICS,
    NEEDS_NON_UNIFORM, /* sub-group functions that only some of the work-items call */
};

struct reported_feature {
    const char *name;
    enum feature_need need;
};

static const struct reported_feature extensions[] = {
    {"cl_ext_float_atomics", NEEDS_FLOAT_ATOMICS},
    {"cl_intel_subgroups", NEEDS_NOTHING},
    {"cl_khr_byte_addressable_store", NEEDS_NOTHING},
    {"cl_khr_device_uuid", NEEDS_NOTHING},
    {"cl_khr_extended_versioning", NEEDS_NOTHING},
    {"cl_khr_fp16", NEEDS_HALF},
    {"cl_khr_fp64", NEEDS_DOUBLE},
    {"cl_khr_global_int32_base_atomics", NEEDS_NOTHING},
    {"cl_khr_global_int32_extended_atomics", NEEDS_NOTHING},
    {"cl_khr_icd", NEEDS_NOTHING},
    {"cl_khr_il_program", NEEDS_NOTHING},
    {"cl_khr_int64_base_atomics", NEEDS_NOTHING},
    {"cl_khr_int64_extended_atomics", NEEDS_NOTHING},
    {"cl_khr_local_int32_base_atomics", NEEDS_NOTHING},
    {"cl_khr_local_int32_extended_atomics", NEEDS_NOTHING},
    {"cl_khr_subgroup_ballot", NEEDS_NON_UNIFORM},
    {"cl_khr_subgroup_clustered_reduce", NEEDS_NON_UNIFORM},
    {"cl_khr_subgroup_extended_types", NEEDS_NOTHING},
    {"cl_khr_subgroup_non_uniform_arithmetic", NEEDS_NON_UNIFORM},
    {"cl_khr_subgroup_non_uniform_vote", NEEDS_NON_UNIFORM},
    {"cl_khr_subgroup_shuffle", NEEDS_NOTHING},
    {"cl_khr_subgroup_shuffle_relative", NEEDS_NOTHING},
    {"cl_khr_subgroups", NEEDS_NOTHING},
};

static const struct reported_feature language_features[] = {
    {"__opencl_c_atomic_order_acq_rel", NEEDS_NOTHING},
    {"__opencl_c_atomic_order_seq_cst", NEEDS_NOTHING},
    {"__opencl_c_atomic_scope_all_devices", NEEDS_NOTHING},
    {"__opencl_c_atomic_scope_device", NEEDS_NOTHING},
    {"__opencl_c_ext_fp32_global_atomic_add", NEEDS_FLOAT_ATOMICS},
    {"__opencl_c_ext_fp32_global_atomic_min_max", NEEDS_FLOAT_ATOMICS},
    {"__opencl_c_ext_fp32_local_atomic_add", NEEDS_FLOAT_ATOMICS},
    {"__opencl_c_ext_fp32_local_atomic_min_max", NEEDS_FLOAT_ATOMICS},
    {"__opencl_c_ext_fp64_global_atomic_add", NEEDS_FLOAT_ATOMICS},
    {"__opencl_c_ext_fp64_global_atomic_min_max", NEEDS_FLOAT_ATOMICS},
    {"__opencl_c_ext_fp64_local_atomic_add", NEEDS_FLOAT_ATOMICS},
    {"__opencl_c_ext_fp64_local_atomic_min_max", NEEDS_FLOAT_ATOMICS},
    {"__opencl_c_fp64", NEEDS_DOUBLE},
    {"__opencl_c_generic_address_space", NEEDS_NOTHING},
    {"__opencl_c_int64", NEEDS_NOTHING},
    {"__opencl_c_program_scope_global_variables", NEEDS_NOTHING},
    {"__opencl_c_subgroups", NEEDS_NOTHING},
    {"__opencl_c_work_group_collective_functions", NEEDS_NOTHING},
};

static bool is_nvidia(cl_device_id device)
{
    return strcmp(device->info->backend, "cuda") == 0;
}

/* xpud's own library of built-in functions has them, and Intel's GPUs do not use that library. */
bool device_has_float_atomics(cl_device_id device)
{
    return device->type == CL_DEVICE_TYPE_CPU || is_nvidia(device);
}

static bool meets_need(cl_device_id device, enum feature_need need)
{
    switch (device ? need : NEEDS_NOTHING) {
    case NEEDS_HALF:
        return device_has_halves(device);
    case NEEDS_DOUBLE:
        return device_has_doubles(device);
    case NEEDS_FLOAT_ATOMICS:
        return device_has_float_atomics(device);
    case NEEDS_NON_UNIFORM:
        return !is_nvidia(device);
    default:
        return need == NEEDS_NOTHING;
    }
}

/* Copies those of `table` that the device has into `list`, which is zeroed, and counts them. */
static size_t select_features(const struct reported_feature *table, size_t table_count,
                              cl_device_id device, cl_version version, cl_name_version *list)
{
    size_t count = 0;
    for (size_t i = 0; i < table_count; i++) {
        if (!meets_need(device, table[i].need))
            continue;
        list[count].version = version;
        snprintf(list[count++].name, sizeof list->name, "%s", table[i].name);
    }
    return count;
}

cl_int features_answer_extensions(struct info_answer answer, cl_device_id device,
                                  bool with_versions)
{
    cl_name_version list[LENGTH(extensions)] = {0};
    size_t count =
        select_features(extensions, LENGTH(list), device, CL_MAKE_VERSION(1, 0, 0), list);
    if (with_versions)
        return answer_bytes(answer, list, count * sizeof *list);
    char text[sizeof list] = "";
    char *end = text;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(stpcpy(end, i > 0 ? " " : ""), list[i].name);
    return answer_text(answer, text);
}

cl_int features_answer_language(struct info_answer answer, cl_device_id device)
{
    cl_name_version list[LENGTH(language_features)] = {0};
    size_t count =
        select_features(language_features, LENGTH(list), device, CL_MAKE_VERSION(3, 0, 0), list);
    return answer_bytes(answer, list, count * sizeof *list);
}
