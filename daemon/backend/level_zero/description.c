#include "daemon/backend/level_zero/description.h"

#include <dlfcn.h>
#include <string.h>

#include "proto/base/util.h"
#include "proto/job/job.h"

#define MAX_MEMORIES 16
#define MAX_CACHES 16
#define MAX_VECTOR_LANES 16
#define DEFAULT_CACHE_LINE_BYTES 64

/* PCI ids. */
static const struct {
    uint32_t id;
    const char *name;
} vendors[] = {
    {VENDOR_INTEL, "Intel(R) Corporation"},
    {0x1002, "Advanced Micro Devices, Inc."},
    {0x1022, "Advanced Micro Devices, Inc."},
    {0x10de, "NVIDIA Corporation"},
    {0x13b5, "Arm Limited"},
};

static const struct {
    ze_device_fp_flags_t flag;
    Xpud__FpConfig config;
} fp_flags[] = {
    {ZE_DEVICE_FP_FLAG_DENORM, XPUD__FP_CONFIG__DENORM},
    {ZE_DEVICE_FP_FLAG_INF_NAN, XPUD__FP_CONFIG__INF_NAN},
    {ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST, XPUD__FP_CONFIG__ROUND_TO_NEAREST},
    {ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO, XPUD__FP_CONFIG__ROUND_TO_ZERO},
    {ZE_DEVICE_FP_FLAG_ROUND_TO_INF, XPUD__FP_CONFIG__ROUND_TO_INF},
    {ZE_DEVICE_FP_FLAG_FMA, XPUD__FP_CONFIG__FMA},
    {ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT, XPUD__FP_CONFIG__CORRECTLY_ROUNDED_DIVIDE_SQRT},
    {ZE_DEVICE_FP_FLAG_SOFT_FLOAT, XPUD__FP_CONFIG__SOFT_FLOAT},
};

/*
 * Returns `reading`, unless that is zero, which means that the driver gave none. Then it marks the
 * named property as a default and returns `fallback`.
 */
static uint64_t reading_or(struct device_record *record, const char *name, uint64_t reading,
                           uint64_t fallback)
{
    if (reading)
        return reading;
    device_record_mark_default(record, name);
    return fallback;
}

static char *default_text(struct device_record *record, const char *name, const char *text)
{
    device_record_mark_default(record, name);
    return (char *)text;
}

static char *vendor_name(struct level_zero_description *description, uint32_t id)
{
    for (size_t i = 0; i < LENGTH(vendors); i++) {
        if (vendors[i].id == id)
            return (char *)vendors[i].name;
    }
    if (id == 0)
        return default_text(&description->record, "vendor", "unknown");
    snprintf(description->vendor.text, sizeof description->vendor.text, "vendor 0x%04x", id);
    return description->vendor.text;
}

static void describe_identity(struct level_zero_description *description,
                              const struct found_device *device)
{
    struct device_record *record = &description->record;
    Xpud__DeviceProperties *out = &record->properties;
    memcpy(record->uuid, device->uuid, UUID_BYTES);
    if (device->parent) {
        memcpy(record->parent_uuid, device->parent->uuid, UUID_BYTES);
        record->device.parent_uuid.len = UUID_BYTES;
    }
    out->name = (char *)device->properties.name;
    out->vendor = vendor_name(description, device->properties.vendorId);
    out->platform_name = default_text(record, "platform_name", "Level Zero");
    out->partition_max_sub_devices = device->sub_device_count;
    if (device->properties.type == ZE_DEVICE_TYPE_GPU)
        out->device_type = "gpu";
    else if (device->properties.type == ZE_DEVICE_TYPE_CPU)
        out->device_type = "cpu";
    else
        out->device_type = "accelerator";

    /* Asked whatever the extension list says: Intel's driver had this call before it listed it. */
    ze_pci_ext_properties_t pci = {.stype = ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES};
    if (zeDevicePciGetPropertiesExt(device->handle, &pci) == ZE_RESULT_SUCCESS) {
        snprintf(description->pci_address.text, sizeof description->pci_address.text,
                 "%04x:%02x:%02x.%x", pci.address.domain, pci.address.bus, pci.address.device,
                 pci.address.function);
        record->device.pci_address = description->pci_address.text;
    }
}

/*
 * Reads an extension's struct of device properties into `addition`, which is left unchanged if the
 * driver lacks the extension.
 */
static void read_extension(const struct found_device *device, const char *name, void *addition)
{
    ze_device_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
                                         .pNext = addition};
    if (api_has_extension(device->driver, name))
        zeDeviceGetProperties(device->handle, &properties);
}

static bool describe_versions(struct level_zero_description *description,
                              const struct found_device *device, struct failure *failure)
{
    ze_driver_properties_t driver = {.stype = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
    ze_api_version_t api;
    if (!api_check(zeDriverGetProperties(device->driver, &driver), "describe the driver",
                   failure) ||
        !api_check(zeDriverGetApiVersion(device->driver, &api), "read the API version", failure))
        return false;
    snprintf(description->driver_version.text, sizeof description->driver_version.text, "%u.%u.%u",
             driver.driverVersion >> 24, (driver.driverVersion >> 16) & 0xff,
             driver.driverVersion & 0xffff);

    /* The layout of an IP version is each vendor's own: Intel's has 10, 8 and, lowest, 6 bits. */
    struct api_ip_version ip = {.stype = STYPE_IP_VERSION};
    if (api_is_intel_gpu(&device->properties))
        read_extension(device, EXTENSION_IP_VERSION, &ip);
    struct short_text *version = &description->version;
    if (ip.version)
        snprintf(version->text, sizeof version->text, "%u.%u.%u", ip.version >> 22,
                 (ip.version >> 14) & 0xff, ip.version & 0x3f);
    else
        snprintf(version->text, sizeof version->text, "%u.%u", (unsigned)ZE_MAJOR_VERSION(api),
                 (unsigned)ZE_MINOR_VERSION(api));

    description->record.properties.driver_version = description->driver_version.text;
    description->record.properties.version = version->text;
    return true;
}

static void describe_hardware(struct device_record *record, const struct found_device *device)
{
    const ze_device_properties_t *in = &device->properties;
    Xpud__DeviceProperties *out = &record->properties;

    /*
     * Prefer the extension's count of execution units: multiplying the slice counts gives too many
     * where slices differ in size.
     */
    ze_eu_count_ext_t counted = {.stype = ZE_STRUCTURE_TYPE_EU_COUNT_EXT};
    read_extension(device, ZE_EU_COUNT_EXT_NAME, &counted);
    uint32_t units = counted.numTotalEUs;
    if (units == 0)
        units = in->numSlices * in->numSubslicesPerSlice * in->numEUsPerSubslice;
    out->max_compute_units = (uint32_t)reading_or(record, "max_compute_units", units, 1);
    out->max_clock_frequency =
        (uint32_t)reading_or(record, "max_clock_frequency", in->coreClockRate, 0);
    uint64_t tick_ns = in->timerResolution ? MAX(NS_PER_S / in->timerResolution, 1) : 0;
    out->profiling_timer_resolution = reading_or(record, "profiling_timer_resolution", tick_ns, 1);

    if (in->type == ZE_DEVICE_TYPE_GPU) {
        out->gpu_eu_count = units;
        out->gpu_eu_count_per_subslice = in->numEUsPerSubslice;
        out->gpu_eu_simd_width = in->physicalEUSimdWidth;
        out->gpu_hw_threads_per_eu = in->numThreadsPerEU;
    }
}

static bool describe_compute(struct device_record *record, const struct found_device *device,
                             struct failure *failure)
{
    ze_device_compute_properties_t in = {.stype = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
    if (!api_check(zeDeviceGetComputeProperties(device->handle, &in), "read the launch limits",
                   failure))
        return false;
    Xpud__DeviceProperties *out = &record->properties;
    out->max_work_group_size = in.maxTotalGroupSize;
    out->max_work_item_sizes[0] = in.maxGroupSizeX;
    out->max_work_item_sizes[1] = in.maxGroupSizeY;
    out->max_work_item_sizes[2] = in.maxGroupSizeZ;
    out->max_work_groups[0] = in.maxGroupCountX;
    out->max_work_groups[1] = in.maxGroupCountY;
    out->max_work_groups[2] = in.maxGroupCountZ;
    out->local_mem_size = in.maxSharedLocalMemory;
    bool is_cpu = device->properties.type == ZE_DEVICE_TYPE_CPU;
    out->local_mem_type = default_text(record, "local_mem_type", is_cpu ? "global" : "local");

    uint32_t most_sub_groups = 0;
    for (uint32_t i = 0; i < MIN(in.numSubGroupSizes, LENGTH(in.subGroupSizes)); i++) {
        if (in.subGroupSizes[i] == 0)
            continue;
        out->sub_group_sizes[out->n_sub_group_sizes++] = in.subGroupSizes[i];
        most_sub_groups = MAX(most_sub_groups, in.maxTotalGroupSize / in.subGroupSizes[i]);
    }
    out->max_num_sub_groups =
        (uint32_t)reading_or(record, "max_num_sub_groups", most_sub_groups, 1);
    return true;
}

static size_t list_fp_config(ze_device_fp_flags_t flags, Xpud__FpConfig *list)
{
    size_t count = 0;
    for (size_t i = 0; i < LENGTH(fp_flags); i++) {
        if (flags & fp_flags[i].flag)
            list[count++] = fp_flags[i].config;
    }
    return count;
}

/* A processor computes with `half` as with `float`. */
static void fill_one_register(struct api_vector_widths *widths, uint32_t register_bytes)
{
    static const uint32_t type_bytes[VECTOR_TYPE_COUNT] = {1, 2, 4, 8, 4, 8, 4};
    for (size_t i = 0; i < VECTOR_TYPE_COUNT; i++)
        widths->preferred[i] = widths->native[i] =
            MIN(register_bytes / type_bytes[i], MAX_VECTOR_LANES);
}

static struct api_vector_widths read_vector_widths(const struct found_device *device)
{
    struct api_vector_widths widths = {.stype = STYPE_VECTOR_WIDTHS};
    uint32_t count = 1;
    api_vector_widths_fn *get = dlsym(RTLD_DEFAULT, "zeDeviceGetVectorWidthPropertiesExt");
    if (get && api_has_extension(device->driver, EXTENSION_VECTOR_WIDTHS))
        get(device->handle, &count, &widths);
    else if (device->properties.type == ZE_DEVICE_TYPE_CPU)
        fill_one_register(&widths, device->properties.physicalEUSimdWidth * sizeof(float));
    return widths;
}

static void describe_vectors(struct device_record *record, const struct found_device *device,
                             bool has_double, bool has_half)
{
    Xpud__DeviceProperties *out = &record->properties;
    const struct {
        const char *preferred_name;
        const char *native_name;
        uint32_t *preferred;
        uint32_t *native;
        bool supported; /* SYCL makes the widths of a missing type zero */
    } types[VECTOR_TYPE_COUNT] = {
        {"preferred_vector_width_char", "native_vector_width_char",
         &out->preferred_vector_width_char, &out->native_vector_width_char, true},
        {"preferred_vector_width_short", "native_vector_width_short",
         &out->preferred_vector_width_short, &out->native_vector_width_short, true},
        {"preferred_vector_width_int", "native_vector_width_int", &out->preferred_vector_width_int,
         &out->native_vector_width_int, true},
        {"preferred_vector_width_long", "native_vector_width_long",
         &out->preferred_vector_width_long, &out->native_vector_width_long, true},
        {"preferred_vector_width_float", "native_vector_width_float",
         &out->preferred_vector_width_float, &out->native_vector_width_float, true},
        {"preferred_vector_width_double", "native_vector_width_double",
         &out->preferred_vector_width_double, &out->native_vector_width_double, has_double},
        {"preferred_vector_width_half", "native_vector_width_half",
         &out->preferred_vector_width_half, &out->native_vector_width_half, has_half},
    };
    struct api_vector_widths in = read_vector_widths(device);
    for (size_t i = 0; i < VECTOR_TYPE_COUNT; i++) {
        if (!types[i].supported)
            continue;
        *types[i].preferred =
            (uint32_t)reading_or(record, types[i].preferred_name, in.preferred[i], 1);
        *types[i].native = (uint32_t)reading_or(record, types[i].native_name, in.native[i], 1);
    }
}

static bool describe_arithmetic(struct device_record *record, const struct found_device *device,
                                struct failure *failure)
{
    ze_device_module_properties_t in = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES};
    if (!api_check(zeDeviceGetModuleProperties(device->handle, &in), "read the kernel limits",
                   failure))
        return false;
    Xpud__DeviceProperties *out = &record->properties;
    bool has_half = in.flags & ZE_DEVICE_MODULE_FLAG_FP16;
    bool has_double = in.flags & ZE_DEVICE_MODULE_FLAG_FP64;
    out->max_parameter_size = in.maxArgumentsSize;
    out->n_half_fp_config = list_fp_config(has_half ? in.fp16flags : 0, out->half_fp_config);
    out->n_single_fp_config = list_fp_config(in.fp32flags, out->single_fp_config);
    out->n_double_fp_config = list_fp_config(has_double ? in.fp64flags : 0, out->double_fp_config);
    describe_vectors(record, device, has_double, has_half);
    return true;
}

static bool describe_memory(struct device_record *record, const struct found_device *device,
                            struct failure *failure)
{
    ze_device_memory_properties_t memories[MAX_MEMORIES];
    uint32_t count = MAX_MEMORIES;
    for (uint32_t i = 0; i < count; i++)
        memories[i] =
            (ze_device_memory_properties_t){.stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES};
    if (!api_check(zeDeviceGetMemoryProperties(device->handle, &count, memories),
                   "read the memory size", failure))
        return false;

    Xpud__DeviceProperties *out = &record->properties;
    for (uint32_t i = 0; i < count; i++)
        out->global_mem_size += memories[i].totalSize;
    out->max_mem_alloc_size = device->properties.maxMemAllocSize;
    out->address_bits = 64;
    device_record_mark_default(record, "address_bits");
    out->mem_base_addr_align = LOCAL_ARG_ALIGNMENT * 8;
    device_record_mark_default(record, "mem_base_addr_align");
    return true;
}

/* SYCL's global memory cache is the last level, which is the largest. */
static void describe_cache(struct device_record *record, const struct found_device *device)
{
    ze_device_cache_properties_t caches[MAX_CACHES];
    struct api_cache_line lines[MAX_CACHES];
    /* Intel's driver fails the whole call on an extension that it does not know. */
    bool has_lines = api_has_extension(device->driver, EXTENSION_CACHE_LINE);
    uint32_t count = MAX_CACHES;
    for (uint32_t i = 0; i < count; i++) {
        lines[i] = (struct api_cache_line){.stype = STYPE_CACHE_LINE};
        caches[i] =
            (ze_device_cache_properties_t){.stype = ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES,
                                           .pNext = has_lines ? &lines[i] : NULL};
    }
    if (zeDeviceGetCacheProperties(device->handle, &count, caches) != ZE_RESULT_SUCCESS)
        count = 0;

    size_t size = 0;
    size_t line = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (caches[i].cacheSize > size) {
            size = caches[i].cacheSize;
            line = lines[i].bytes;
        }
    }
    Xpud__DeviceProperties *out = &record->properties;
    out->global_mem_cache_size = reading_or(record, "global_mem_cache_size", size, 0);
    out->global_mem_cache_line_size =
        (uint32_t)reading_or(record, "global_mem_cache_line_size", line, DEFAULT_CACHE_LINE_BYTES);
    out->global_mem_cache_type =
        default_text(record, "global_mem_cache_type", size ? "read_write" : "none");
}

bool description_init(struct level_zero_description *description, const struct found_device *device,
                      struct failure *failure)
{
    struct device_record *record = &description->record;
    device_record_init(record);
    describe_identity(description, device);
    describe_hardware(record, device);
    describe_cache(record, device);
    if (!describe_versions(description, device, failure) ||
        !describe_compute(record, device, failure) ||
        !describe_arithmetic(record, device, failure) || !describe_memory(record, device, failure))
        return false;
    device_record_finish(record);
    return true;
}
