/* clGetDeviceInfo: what is the same for every device, and what comes from its properties. */
#include <stdio.h>
#include <string.h>

#include "client/opencl/platform/debug.h"
#include "client/opencl/platform/device.h"
#include "client/opencl/platform/features.h"
#include "client/opencl/platform/nvidia.h"
#include "client/opencl/platform/platform.h"
#include "proto/base/util.h"
#include "proto/limits.h"

/* The size of a long16. xpud_alloc aligns blocks to twice as much. */
#define LARGEST_TYPE_BYTES 128
/* Programs may fill this size with pointers, so it is less than xpud's own limit in bytes. */
#define PARAMETER_BYTES (LIMIT_ARGS * sizeof(void *))
/* A constant buffer may be as large as any, but programs keep this size in an int. */
#define CONSTANT_BUFFER_BYTES (1U << 30)
/* Programs divide this size into elements, so it is a multiple of every type's. */
#define VARIABLE_BYTES (LIMIT_VARIABLE_BYTES / LARGEST_TYPE_BYTES * LARGEST_TYPE_BYTES)

/* Debian 12's headers are older than cl_ext_float_atomics. */
#ifndef CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT
#define CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT 0x4231
#define CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT 0x4232
#define CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT 0x4233
#define CL_DEVICE_GLOBAL_FP_ATOMIC_ADD_EXT (1 << 1)
#define CL_DEVICE_GLOBAL_FP_ATOMIC_MIN_MAX_EXT (1 << 2)
#define CL_DEVICE_LOCAL_FP_ATOMIC_ADD_EXT (1 << 17)
#define CL_DEVICE_LOCAL_FP_ATOMIC_MIN_MAX_EXT (1 << 18)
#endif

#define ATOMIC_CAPABILITIES                                               \
    (CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_ORDER_ACQ_REL |    \
     CL_DEVICE_ATOMIC_ORDER_SEQ_CST | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP | \
     CL_DEVICE_ATOMIC_SCOPE_DEVICE | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES)
#define FLOAT_ATOMIC_CAPABILITIES                                                  \
    (CL_DEVICE_GLOBAL_FP_ATOMIC_ADD_EXT | CL_DEVICE_GLOBAL_FP_ATOMIC_MIN_MAX_EXT | \
     CL_DEVICE_LOCAL_FP_ATOMIC_ADD_EXT | CL_DEVICE_LOCAL_FP_ATOMIC_MIN_MAX_EXT)

#define USM_ACCESS \
    (CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL)
#define USM_CONCURRENT_ACCESS                           \
    (CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL | \
     CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL)

/* A query, the size of its answer's type, and the answer. */
struct numeric_answer {
    cl_device_info name;
    size_t size;
    uint64_t value;
};

static const struct numeric_answer constants[] = {
    {CL_DEVICE_NUMERIC_VERSION, sizeof(cl_version), PLATFORM_NUMERIC_VERSION},
    {CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR, sizeof(cl_version), CL_MAKE_VERSION(1, 2, 0)},
    {CL_DEVICE_AVAILABLE, sizeof(cl_bool), CL_TRUE},
    {CL_DEVICE_COMPILER_AVAILABLE, sizeof(cl_bool), CL_TRUE},
    {CL_DEVICE_LINKER_AVAILABLE, sizeof(cl_bool), CL_TRUE},
    {CL_DEVICE_ENDIAN_LITTLE, sizeof(cl_bool), CL_TRUE},
    {CL_DEVICE_PREFERRED_INTEROP_USER_SYNC, sizeof(cl_bool), CL_TRUE},
    {CL_DEVICE_REFERENCE_COUNT, sizeof(cl_uint), 1},
    {CL_DEVICE_ADDRESS_BITS, sizeof(cl_uint), 64},
    {CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS, sizeof(cl_uint), 3},
    {CL_DEVICE_MAX_CONSTANT_ARGS, sizeof(cl_uint), 64},
    {CL_DEVICE_MEM_BASE_ADDR_ALIGN, sizeof(cl_uint), LARGEST_TYPE_BYTES * 8},
    {CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE, sizeof(cl_uint), LARGEST_TYPE_BYTES},
    {CL_DEVICE_PRINTF_BUFFER_SIZE, sizeof(size_t), XPUD_OUTPUT_BYTES},
    {CL_DEVICE_EXECUTION_CAPABILITIES, sizeof(cl_bitfield), CL_EXEC_KERNEL},
    {CL_DEVICE_QUEUE_ON_HOST_PROPERTIES, sizeof(cl_bitfield),
     CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE},
    {CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL, sizeof(cl_bitfield), USM_ACCESS},
    {CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES, sizeof(cl_bitfield), ATOMIC_CAPABILITIES},
    {CL_DEVICE_ATOMIC_FENCE_CAPABILITIES, sizeof(cl_bitfield), ATOMIC_CAPABILITIES},
    {CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT, sizeof(cl_bool), CL_TRUE},
    {CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT, sizeof(cl_bool), CL_TRUE},
};

/* A device without images answers these with zeros. */
static const struct numeric_answer image_limits[] = {
    {CL_DEVICE_IMAGE_SUPPORT, sizeof(cl_bool), CL_TRUE},
    {CL_DEVICE_MAX_READ_IMAGE_ARGS, sizeof(cl_uint), 128},
    {CL_DEVICE_MAX_WRITE_IMAGE_ARGS, sizeof(cl_uint), 64},
    {CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS, sizeof(cl_uint), 64},
    {CL_DEVICE_MAX_SAMPLERS, sizeof(cl_uint), 32},
    {CL_DEVICE_IMAGE2D_MAX_WIDTH, sizeof(size_t), MAX_IMAGE_SIDE},
    {CL_DEVICE_IMAGE2D_MAX_HEIGHT, sizeof(size_t), MAX_IMAGE_SIDE},
    {CL_DEVICE_IMAGE3D_MAX_WIDTH, sizeof(size_t), MAX_IMAGE_SIDE_3D},
    {CL_DEVICE_IMAGE3D_MAX_HEIGHT, sizeof(size_t), MAX_IMAGE_SIDE_3D},
    {CL_DEVICE_IMAGE3D_MAX_DEPTH, sizeof(size_t), MAX_IMAGE_SIDE_3D},
    {CL_DEVICE_IMAGE_MAX_BUFFER_SIZE, sizeof(size_t), MAX_IMAGE_BUFFER_PIXELS},
    {CL_DEVICE_IMAGE_MAX_ARRAY_SIZE, sizeof(size_t), MAX_IMAGE_LAYERS},
    {CL_DEVICE_IMAGE_PITCH_ALIGNMENT, sizeof(cl_uint), 1},
    {CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT, sizeof(cl_uint), 1},
};

/* The queries that are answered with zeros, because we lack the feature or have no preference. */
static const struct {
    cl_device_info name;
    size_t size;
} absent[] = {
    {CL_DEVICE_PIPE_SUPPORT, sizeof(cl_bool)},
    {CL_DEVICE_MAX_PIPE_ARGS, sizeof(cl_uint)},
    {CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS, sizeof(cl_uint)},
    {CL_DEVICE_PIPE_MAX_PACKET_SIZE, sizeof(cl_uint)},
    {CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES, sizeof(cl_bitfield)},
    {CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES, sizeof(cl_bitfield)},
    {CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE, sizeof(cl_uint)},
    {CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE, sizeof(cl_uint)},
    {CL_DEVICE_MAX_ON_DEVICE_QUEUES, sizeof(cl_uint)},
    {CL_DEVICE_MAX_ON_DEVICE_EVENTS, sizeof(cl_uint)},
    {CL_DEVICE_PARENT_DEVICE, sizeof(cl_device_id)},
    {CL_DEVICE_PARTITION_MAX_SUB_DEVICES, sizeof(cl_uint)},
    {CL_DEVICE_PARTITION_PROPERTIES, sizeof(cl_device_partition_property)},
    {CL_DEVICE_PARTITION_AFFINITY_DOMAIN, sizeof(cl_bitfield)},
    {CL_DEVICE_PARTITION_TYPE, sizeof(cl_device_partition_property)},
    {CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS, sizeof(cl_bool)},
    {CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT, sizeof(cl_bool)},
    {CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT, sizeof(cl_bitfield)},
    {CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL, sizeof(cl_bitfield)},
    {CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL, sizeof(cl_bitfield)},
    {CL_DEVICE_BUILT_IN_KERNELS, sizeof ""},
    {CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION, 0},
    {CL_DEVICE_ERROR_CORRECTION_SUPPORT, sizeof(cl_bool)},
    {CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT, sizeof(cl_uint)},
    {CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT, sizeof(cl_uint)},
    {CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT, sizeof(cl_uint)},
    {CL_DEVICE_LUID_VALID_KHR, sizeof(cl_bool)},
    {CL_DEVICE_LUID_KHR, CL_LUID_SIZE_KHR},
    {CL_DEVICE_NODE_MASK_KHR, sizeof(cl_uint)},
};

static const cl_name_version languages[] = {
    {CL_MAKE_VERSION(1, 0, 0), "OpenCL C"},
    {CL_MAKE_VERSION(1, 1, 0), "OpenCL C"},
    {CL_MAKE_VERSION(1, 2, 0), "OpenCL C"},
    {CL_MAKE_VERSION(3, 0, 0), "OpenCL C"},
};

#define IL_NAMES "SPIR-V_1.0 SPIR-V_1.1 SPIR-V_1.2 SPIR-V_1.3 SPIR-V_1.4"
static const cl_name_version ils[] = {
    {CL_MAKE_VERSION(1, 0, 0), "SPIR-V"}, {CL_MAKE_VERSION(1, 1, 0), "SPIR-V"},
    {CL_MAKE_VERSION(1, 2, 0), "SPIR-V"}, {CL_MAKE_VERSION(1, 3, 0), "SPIR-V"},
    {CL_MAKE_VERSION(1, 4, 0), "SPIR-V"},
};

/* One UUID serves all devices and all releases, because they all accept the same binaries. */
static const cl_uchar driver_uuid[CL_UUID_SIZE_KHR] = {
    0x5d, 0x1c, 0x8e, 0x42, 0x97, 0x0b, 0x4f, 0x6a, 0xb3, 0x58, 0x21, 0xe4, 0x7c, 0xd9, 0x06, 0xaf,
};

static cl_device_fp_config fp_config(uint32_t config)
{
    static const struct {
        uint32_t ours;
        cl_device_fp_config theirs;
    } bits[] = {
        {XPUD_FP_DENORM, CL_FP_DENORM},
        {XPUD_FP_INF_NAN, CL_FP_INF_NAN},
        {XPUD_FP_ROUND_TO_NEAREST, CL_FP_ROUND_TO_NEAREST},
        {XPUD_FP_ROUND_TO_ZERO, CL_FP_ROUND_TO_ZERO},
        {XPUD_FP_ROUND_TO_INF, CL_FP_ROUND_TO_INF},
        {XPUD_FP_FMA, CL_FP_FMA},
        {XPUD_FP_SOFT_FLOAT, CL_FP_SOFT_FLOAT},
    };
    /* Correctly rounded division is left out: its option does not reach the device's compiler. */
    cl_device_fp_config result = 0;
    for (size_t i = 0; i < LENGTH(bits); i++)
        result |= config & bits[i].ours ? bits[i].theirs : 0;
    return result;
}

/* Returns the vendor's PCI id, or 0. */
static cl_uint vendor_id(const char *vendor)
{
    if (strstr(vendor, "NVIDIA"))
        return 0x10de;
    if (strstr(vendor, "Intel"))
        return 0x8086;
    return strstr(vendor, "AMD") || strstr(vendor, "Advanced Micro") ? 0x1022 : 0;
}

static cl_device_mem_cache_type cache_type(const char *name)
{
    if (strcmp(name, "read_write") == 0)
        return CL_READ_WRITE_CACHE;
    return strcmp(name, "read_only") == 0 ? CL_READ_ONLY_CACHE : CL_NONE;
}

static const struct numeric_answer *find_number(const struct numeric_answer *numbers, size_t count,
                                                cl_device_info name)
{
    for (size_t i = 0; i < count; i++) {
        if (numbers[i].name == name)
            return &numbers[i];
    }
    return NULL;
}

static cl_int answer_number(struct info_answer answer, const struct numeric_answer *number)
{
    return number->size == sizeof(cl_uint) ? answer_uint(answer, (cl_uint)number->value)
                                           : answer_ulong(answer, number->value);
}

static cl_int answer_fixed(struct info_answer answer, cl_device_id device, cl_device_info name)
{
    static const cl_ulong zeros;
    for (size_t i = 0; i < LENGTH(absent); i++) {
        if (absent[i].name == name)
            return answer_bytes(answer, &zeros, absent[i].size);
    }
    const struct numeric_answer *number = find_number(image_limits, LENGTH(image_limits), name);
    if (number && !device_has_images(device))
        return answer_bytes(answer, &zeros, number->size);
    if (!number)
        number = find_number(constants, LENGTH(constants), name);
    if (number)
        return answer_number(answer, number);
    cl_uint attribute;
    if (nvidia_get_attribute(device, name, &attribute))
        return answer_uint(answer, attribute);
    debug_printf("clGetDeviceInfo has no query %#x on this device", name);
    return CL_INVALID_VALUE;
}

static cl_int answer_property(struct info_answer answer, cl_device_id device, cl_device_info name)
{
    const xpud_device_properties *has = device->info->properties;
    const size_t word = sizeof(cl_uint);
    const bool doubles = device_has_doubles(device);
    const bool halves = device_has_halves(device);
    const uint64_t float_atomics = device_has_float_atomics(device) ? FLOAT_ATOMIC_CAPABILITIES : 0;
    /* Only on the CPU do the host's atomic operations and a kernel's exclude each other. */
    const bool is_host = device_is_host(device);
    const uint64_t usm_with_host = USM_ACCESS | (is_host ? USM_CONCURRENT_ACCESS : 0);
    const struct numeric_answer numbers[] = {
        {CL_DEVICE_TYPE, sizeof(cl_device_type), device->type},
        {CL_DEVICE_VENDOR_ID, word, vendor_id(has->vendor)},
        {CL_DEVICE_MAX_COMPUTE_UNITS, word, has->max_compute_units},
        {CL_DEVICE_MAX_CLOCK_FREQUENCY, word, has->max_clock_frequency},
        {CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof(size_t), has->max_work_group_size},
        {CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, sizeof(size_t), device->group_multiple},
        {CL_DEVICE_MAX_PARAMETER_SIZE, sizeof(size_t),
         MIN(has->max_parameter_size, PARAMETER_BYTES)},
        {CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof(cl_ulong), has->max_mem_alloc_size},
        {CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, sizeof(cl_ulong),
         MIN(has->max_mem_alloc_size, CONSTANT_BUFFER_BYTES)},
        {CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(cl_ulong), has->global_mem_size},
        {CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE, sizeof(size_t),
         MIN(has->max_mem_alloc_size, VARIABLE_BYTES)},
        {CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE, sizeof(size_t), has->max_mem_alloc_size},
        {CL_DEVICE_GLOBAL_MEM_CACHE_TYPE, word, cache_type(has->global_mem_cache_type)},
        {CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, sizeof(cl_ulong), has->global_mem_cache_size},
        {CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE, word, has->global_mem_cache_line_size},
        {CL_DEVICE_LOCAL_MEM_TYPE, word,
         strcmp(has->local_mem_type, "local") == 0 ? CL_LOCAL : CL_GLOBAL},
        {CL_DEVICE_LOCAL_MEM_SIZE, sizeof(cl_ulong), nvidia_limit_local_bytes(device)},
        {CL_DEVICE_SVM_CAPABILITIES, sizeof(cl_bitfield),
         CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | (is_host ? CL_DEVICE_SVM_FINE_GRAIN_BUFFER : 0)},
        {CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof(cl_bool), device->type == CL_DEVICE_TYPE_CPU},
        {CL_DEVICE_PROFILING_TIMER_RESOLUTION, sizeof(size_t),
         MAX(has->profiling_timer_resolution, 1)},
        {CL_DEVICE_MAX_NUM_SUB_GROUPS, word, has->max_num_sub_groups},
        {CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL, sizeof(cl_bitfield), usm_with_host},
        {CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL, sizeof(cl_bitfield), usm_with_host},
        {CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT, sizeof(cl_bitfield), float_atomics},
        {CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT, sizeof(cl_bitfield), float_atomics},
        {CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF, word,
         halves ? MAX(has->preferred_vector_width_half, 1) : 0},
        {CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF, word,
         halves ? MAX(has->native_vector_width_half, 1) : 0},
        {CL_DEVICE_HALF_FP_CONFIG, sizeof(cl_bitfield), fp_config(has->half_fp_config)},
        {CL_DEVICE_SINGLE_FP_CONFIG, sizeof(cl_bitfield), fp_config(has->single_fp_config)},
        {CL_DEVICE_DOUBLE_FP_CONFIG, sizeof(cl_bitfield), fp_config(has->double_fp_config)},
        {CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR, word, has->preferred_vector_width_char},
        {CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT, word, has->preferred_vector_width_short},
        {CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT, word, has->preferred_vector_width_int},
        {CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG, word, has->preferred_vector_width_long},
        {CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT, word, has->preferred_vector_width_float},
        {CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE, word,
         doubles ? has->preferred_vector_width_double : 0},
        {CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR, word, has->native_vector_width_char},
        {CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT, word, has->native_vector_width_short},
        {CL_DEVICE_NATIVE_VECTOR_WIDTH_INT, word, has->native_vector_width_int},
        {CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG, word, has->native_vector_width_long},
        {CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, word, has->native_vector_width_float},
        {CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE, word, doubles ? has->native_vector_width_double : 0},
    };
    const struct numeric_answer *number = find_number(numbers, LENGTH(numbers), name);
    return number ? answer_number(answer, number) : answer_fixed(answer, device, name);
}

static cl_int answer_item_sizes(struct info_answer answer, cl_device_id device)
{
    const uint32_t *limits = device->info->properties->max_work_item_sizes;
    const size_t sizes[] = {limits[0], limits[1], limits[2]};
    return answer_bytes(answer, sizes, sizeof sizes);
}

/*
 * Gives both xpud's version and the vendor driver's. Programs key their caches and tuning results
 * by this text, and those depend on both.
 */
static cl_int answer_driver_version(struct info_answer answer, cl_device_id device)
{
    char text[256];
    snprintf(text, sizeof text, "%s (%s %s)", xpud_version(), device->info->backend,
             device->info->properties->driver_version);
    return answer_text(answer, text);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
                       void *param_value, size_t *param_value_size_ret)
{
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
    if (!object_is(device, OBJECT_DEVICE))
        return CL_INVALID_DEVICE;
    switch (param_name) {
    case CL_DEVICE_PLATFORM:
        return answer_pointer(answer, &the_platform);
    case CL_DEVICE_NAME:
        return answer_text(answer, device->info->name);
    case CL_DEVICE_VENDOR:
        return answer_text(answer, device->info->properties->vendor);
    case CL_DEVICE_UUID_KHR:
        return answer_bytes(answer, device->info->uuid.bytes, CL_UUID_SIZE_KHR);
    case CL_DRIVER_UUID_KHR:
        return answer_bytes(answer, driver_uuid, sizeof driver_uuid);
    case CL_DRIVER_VERSION:
        return answer_driver_version(answer, device);
    case CL_DEVICE_PROFILE:
        return answer_text(answer, PLATFORM_PROFILE);
    case CL_DEVICE_VERSION:
        return answer_text(answer, PLATFORM_VERSION);
    case CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED:
        return answer_text(answer, "v0000-01-01-00"); /* none */
    case CL_DEVICE_OPENCL_C_VERSION:
        return answer_text(answer, "OpenCL C 1.2 xpud");
    case CL_DEVICE_OPENCL_C_ALL_VERSIONS:
        return answer_bytes(answer, languages, sizeof languages);
    case CL_DEVICE_OPENCL_C_FEATURES:
        return features_answer_language(answer, device);
    case CL_DEVICE_IL_VERSION:
        return answer_text(answer, IL_NAMES);
    case CL_DEVICE_ILS_WITH_VERSION:
        return answer_bytes(answer, ils, sizeof ils);
    case CL_DEVICE_EXTENSIONS:
        return features_answer_extensions(answer, device, false);
    case CL_DEVICE_EXTENSIONS_WITH_VERSION:
        return features_answer_extensions(answer, device, true);
    case CL_DEVICE_SUB_GROUP_SIZES_INTEL:
        return answer_bytes(answer, device->sub_group_sizes,
                            device->sub_group_size_count * sizeof(size_t));
    case CL_DEVICE_MAX_WORK_ITEM_SIZES:
        return answer_item_sizes(answer, device);
    default:
        return answer_property(answer, device, param_name);
    }
}
