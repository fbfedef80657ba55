#include "daemon/backend/cuda/discovery.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/backend/left_out.h"
#include "daemon/backend/properties.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

/* Volta's compute capability. The compiler writes PTX for it, which older cards cannot load. */
#define OLDEST_CAPABILITY 7

/* The compiler makes a sub-group of a warp, or of a half or a quarter of one. */
#define SMALLEST_SUB_GROUP 8
#define LARGEST_SUB_GROUP 32

struct cuda_description {
    struct device_record record;
    Xpud__NvidiaAttributes attributes;
    char name[256];
    char driver_version[64];
    char version[24];
    char pci_address[32];
};

static bool start_driver(enum cuda_purpose purpose, struct failure *failure)
{
    static bool started;
    if (started)
        return true;
    /*
     * Streams beyond the number of hardware connections wait for each other, but each connection
     * makes a context slower to create and to end: with 32, an H200 takes over a second to replace
     * a worker. Those for copies cost most, and 4 of them in place of 16 save about 200 ms.
     * Loading is eager because a lazily loaded kernel makes its first launch wait for the device.
     */
    if (setenv("CUDA_DEVICE_MAX_CONNECTIONS", purpose == CUDA_FOR_JOBS ? "16" : "1", 0) < 0 ||
        setenv("CUDA_DEVICE_MAX_COPY_CONNECTIONS", purpose == CUDA_FOR_JOBS ? "4" : "1", 0) < 0 ||
        setenv("CUDA_MODULE_LOADING", "EAGER", 0) < 0)
        return fail_errno(failure, "cannot set the NVIDIA driver's environment");
    started = cuda_load(CUDA_LIBRARY, failure);
    return started;
}

uint32_t cuda_attribute(int handle, enum cu_device_attribute attribute)
{
    int value;
    return cuda.device_attribute(&value, attribute, handle) == CU_OK ? (uint32_t)value : 0;
}

static void read_limits(int handle, Xpud__DeviceProperties *properties)
{
    uint32_t warp = cuda_attribute(handle, CU_DEVICE_WARP_SIZE);
    properties->max_compute_units = cuda_attribute(handle, CU_DEVICE_MULTIPROCESSORS);
    properties->max_work_group_size = cuda_attribute(handle, CU_DEVICE_BLOCK_THREADS);
    properties->max_num_sub_groups = properties->max_work_group_size / SMALLEST_SUB_GROUP;
    for (uint32_t size = SMALLEST_SUB_GROUP; size <= MIN(warp, LARGEST_SUB_GROUP); size *= 2)
        properties->sub_group_sizes[properties->n_sub_group_sizes++] = size;
    properties->max_clock_frequency = cuda_attribute(handle, CU_DEVICE_CLOCK_KHZ) / 1000;
    properties->address_bits = 64;
    properties->global_mem_cache_type = "read_write";
    properties->global_mem_cache_size = cuda_attribute(handle, CU_DEVICE_L2_BYTES);
    properties->local_mem_type = "local";
    properties->local_mem_size = cuda_attribute(handle, CU_DEVICE_SHARED_BYTES_OPT_IN);
    for (int axis = 0; axis < 3; axis++) {
        properties->max_work_item_sizes[axis] = cuda_attribute(handle, CU_DEVICE_BLOCK_X + axis);
        properties->max_work_groups[axis] = cuda_attribute(handle, CU_DEVICE_GRID_X + axis);
    }
}

static void read_attributes(int handle, Xpud__NvidiaAttributes *attributes)
{
    *attributes = (Xpud__NvidiaAttributes)XPUD__NVIDIA_ATTRIBUTES__INIT;
    attributes->registers_per_group = cuda_attribute(handle, CU_DEVICE_BLOCK_REGISTERS);
    attributes->copy_engines = cuda_attribute(handle, CU_DEVICE_COPY_ENGINES);
    attributes->has_watchdog = cuda_attribute(handle, CU_DEVICE_HAS_WATCHDOG) != 0;
    attributes->is_integrated = cuda_attribute(handle, CU_DEVICE_IS_INTEGRATED) != 0;
}

/*
 * Fills in floating-point support and vector widths. The driver has no query for them, so they are
 * what PTX and the programming guide promise.
 */
static void assume_arithmetic(struct device_record *record)
{
    static const Xpud__FpConfig ieee[] = {
        XPUD__FP_CONFIG__DENORM, XPUD__FP_CONFIG__INF_NAN,       XPUD__FP_CONFIG__ROUND_TO_NEAREST,
        XPUD__FP_CONFIG__FMA,    XPUD__FP_CONFIG__ROUND_TO_ZERO, XPUD__FP_CONFIG__ROUND_TO_INF,
    };
    Xpud__DeviceProperties *properties = &record->properties;
    memcpy(record->half_fp_config, ieee, sizeof ieee);
    memcpy(record->single_fp_config, ieee, sizeof ieee);
    memcpy(record->double_fp_config, ieee, sizeof ieee);
    /* Half arithmetic only rounds to nearest. */
    properties->n_half_fp_config = LENGTH(ieee) - 2;
    properties->n_single_fp_config = LENGTH(ieee);
    properties->n_double_fp_config = LENGTH(ieee);
    record->single_fp_config[properties->n_single_fp_config++] =
        XPUD__FP_CONFIG__CORRECTLY_ROUNDED_DIVIDE_SQRT;
    device_record_mark_default(record, "half_fp_config");
    device_record_mark_default(record, "single_fp_config");
    device_record_mark_default(record, "double_fp_config");

    const ProtobufCMessageDescriptor *type = properties->base.descriptor;
    for (const ProtobufCFieldDescriptor *field = type->fields;
         field < type->fields + type->n_fields; field++) {
        if (!strstr(field->name, "_vector_width_"))
            continue;
        /* A GPU thread computes on scalars, except that one instruction takes a pair of halves. */
        uint32_t width = strstr(field->name, "_half") ? 2 : 1;
        memcpy((char *)properties + field->offset, &width, sizeof width);
        device_record_mark_default(record, field->name);
    }
}

static void assume_sizes(struct device_record *record)
{
    Xpud__DeviceProperties *properties = &record->properties;
    properties->max_parameter_size = 4096;
    device_record_mark_default(record, "max_parameter_size");
    properties->max_mem_alloc_size = properties->global_mem_size;
    device_record_mark_default(record, "max_mem_alloc_size");
    properties->mem_base_addr_align = 8 * LOCAL_ARG_ALIGNMENT;
    device_record_mark_default(record, "mem_base_addr_align");
    properties->global_mem_cache_line_size = 128;
    device_record_mark_default(record, "global_mem_cache_line_size");
    properties->profiling_timer_resolution = 500;
    device_record_mark_default(record, "profiling_timer_resolution");
}

static void read_identity(int handle, struct cuda_description *description)
{
    Xpud__DeviceProperties *properties = &description->record.properties;
    text_repair_utf8(description->name);
    cuda_release_name(description->driver_version, sizeof description->driver_version);
    snprintf(description->version, sizeof description->version, "%u.%u",
             cuda_attribute(handle, CU_DEVICE_CAPABILITY_MAJOR),
             cuda_attribute(handle, CU_DEVICE_CAPABILITY_MINOR));
    snprintf(description->pci_address, sizeof description->pci_address, "%04x:%02x:%02x.0",
             cuda_attribute(handle, CU_DEVICE_PCI_DOMAIN),
             cuda_attribute(handle, CU_DEVICE_PCI_BUS), cuda_attribute(handle, CU_DEVICE_PCI_SLOT));
    description->record.device.pci_address = description->pci_address;
    properties->name = description->name;
    properties->device_type = "gpu";
    properties->vendor = "NVIDIA Corporation";
    properties->platform_name = "NVIDIA CUDA";
    properties->driver_version = description->driver_version;
    properties->version = description->version;
    description->record.device.moves_memory = !cuda_attribute(handle, CU_DEVICE_IS_INTEGRATED);
    description->record.device.exclusive =
        cuda_attribute(handle, CU_DEVICE_COMPUTE_MODE) == CU_COMPUTE_MODE_EXCLUSIVE;
}

bool cuda_check_permitted(int handle, struct failure *failure)
{
    return cuda_attribute(handle, CU_DEVICE_COMPUTE_MODE) != CU_COMPUTE_MODE_PROHIBITED ||
           fail(failure, UNSUPPORTED,
                "its compute mode is 'prohibited', so no process may use it; "
                "'nvidia-smi -c DEFAULT' changes that");
}

static bool check_usable(int handle, const char *capability, struct failure *failure)
{
    static const struct {
        enum cu_device_attribute attribute;
        const char *ability;
    } needs[] = {
        {CU_DEVICE_USES_HOST_POINTERS, "reach host memory at the host's addresses"},
        {CU_DEVICE_MAPS_MEMORY, "map its memory at a chosen address"},
        {CU_DEVICE_EXPORTS_DESCRIPTORS, "export its memory as a descriptor"},
    };
    if (cuda_attribute(handle, CU_DEVICE_CAPABILITY_MAJOR) < OLDEST_CAPABILITY)
        return fail(failure, UNSUPPORTED,
                    "its compute capability is %s, and xpud needs %d.0 (Volta) or later",
                    capability, OLDEST_CAPABILITY);
    for (size_t i = 0; i < LENGTH(needs); i++) {
        if (!cuda_attribute(handle, needs[i].attribute))
            return fail(failure, UNSUPPORTED, "it cannot %s", needs[i].ability);
    }
    return cuda_check_permitted(handle, failure);
}

static bool describe_device(int ordinal, struct cuda_description *description,
                            struct failure *failure)
{
    struct device_record *record = &description->record;
    device_record_init(record);
    int handle;
    size_t memory_bytes;
    enum cu_result result = cuda.device_get(&handle, ordinal);
    if (result == CU_OK)
        result = cuda.device_name(description->name, sizeof description->name - 1, handle);
    if (result == CU_OK)
        result = cuda.device_uuid(record->uuid, handle);
    if (result == CU_OK)
        result = cuda.device_memory(&memory_bytes, handle);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot query NVIDIA device %d", ordinal);

    record->properties.global_mem_size = memory_bytes;
    read_identity(handle, description);
    read_limits(handle, &record->properties);
    read_attributes(handle, &description->attributes);
    record->device.nvidia = &description->attributes;
    assume_sizes(record);
    assume_arithmetic(record);
    device_record_finish(record);
    if (check_usable(handle, description->version, failure))
        return true;
    failure_prefix(failure, "left out %s at %s", description->name, description->pci_address);
    return false;
}

bool cuda_describe_devices(backend_device_fn *found, void *data, struct failure *failure)
{
    int count = 0;
    enum cu_result result = cuda.device_count(&count);
    if (result != CU_OK) {
        fail_cuda(failure, result, "the NVIDIA driver is broken: it cannot count its devices");
        failure->code = XPUD__CODE__SYSTEM;
        return false;
    }
    if (count == 0)
        return fail(failure, NO_DEVICE, "the NVIDIA driver has no device");

    bool any = false;
    failure->code = XPUD__CODE__OK;
    for (int ordinal = 0; ordinal < count; ordinal++) {
        struct cuda_description description = {0};
        struct failure reason;
        if (describe_device(ordinal, &description, &reason)) {
            found(&description.record.device, data);
            any = true;
        } else {
            left_out_add(failure, &reason);
        }
    }
    return any;
}

bool cuda_list_devices(backend_device_fn *found, void *data, struct failure *failure)
{
    return start_driver(CUDA_FOR_JOBS, failure) && cuda_describe_devices(found, data, failure);
}

bool cuda_find_device(const uint8_t uuid[UUID_BYTES], enum cuda_purpose purpose, int *handle,
                      struct failure *failure)
{
    if (!start_driver(purpose, failure))
        return false;
    for (int ordinal = 0; cuda.device_get(handle, ordinal) == CU_OK; ordinal++) {
        uint8_t candidate[UUID_BYTES];
        if (cuda.device_uuid(candidate, *handle) == CU_OK &&
            memcmp(candidate, uuid, UUID_BYTES) == 0)
            return true;
    }
    return fail(failure, NO_DEVICE, "the NVIDIA driver has no device %s", text_uuid(uuid).text);
}
