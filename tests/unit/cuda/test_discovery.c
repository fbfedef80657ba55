/* Loading the driver and describing devices. Most tests use a simulated table of driver calls. */
#include "daemon/backend/cuda/discovery.h"

#include <stdio.h>
#include <stdlib.h>

#include "proto/base/text.h"
#include "tests/unit/cuda/gpu.h"

static int attributes[128] = {
    [CU_DEVICE_BLOCK_THREADS] = 1024,    [CU_DEVICE_WARP_SIZE] = 32,
    [CU_DEVICE_CLOCK_KHZ] = 1980000,     [CU_DEVICE_GRID_X + 2] = 65535,
    [CU_DEVICE_PCI_BUS] = 0x3b,          [CU_DEVICE_CAPABILITY_MAJOR] = 9,
    [CU_DEVICE_USES_HOST_POINTERS] = 1,  [CU_DEVICE_MAPS_MEMORY] = 1,
    [CU_DEVICE_EXPORTS_DESCRIPTORS] = 1,
};
static int device_count = 1;

static enum cu_result fake_version(int *version)
{
    *version = 12040;
    return CU_OK;
}

static enum cu_result fake_count(int *count)
{
    *count = device_count;
    return CU_OK;
}

static enum cu_result fake_get(int *device, int ordinal)
{
    *device = ordinal;
    return CU_OK;
}

static enum cu_result fake_name(char *name, int capacity, UNUSED int device)
{
    snprintf(name, (size_t)capacity, "Card \xff");
    return CU_OK;
}

static enum cu_result fake_uuid(uint8_t uuid[UUID_BYTES], UNUSED int device)
{
    memset(uuid, 0xab, UUID_BYTES);
    return CU_OK;
}

static enum cu_result fake_memory(size_t *size, UNUSED int device)
{
    *size = 80 * GIB;
    return CU_OK;
}

static enum cu_result fake_attribute(int *value, enum cu_device_attribute attribute,
                                     UNUSED int device)
{
    *value = attributes[attribute];
    return CU_OK;
}

static enum cu_result fake_words(enum cu_result result, const char **words)
{
    *words = "words";
    return result <= CU_UNKNOWN ? CU_OK : CU_INVALID_VALUE;
}

static void use_fake_driver(void)
{
    cuda = (struct cuda_api){
        .version = fake_version,
        .error_name = fake_words,
        .error_text = fake_words,
        .device_count = fake_count,
        .device_get = fake_get,
        .device_name = fake_name,
        .device_uuid = fake_uuid,
        .device_memory = fake_memory,
        .device_attribute = fake_attribute,
    };
}

static bool is_default(const Xpud__DeviceProperties *properties, const char *name)
{
    for (size_t i = 0; i < properties->n_defaults; i++) {
        if (strcmp(properties->defaults[i], name) == 0)
            return true;
    }
    return false;
}

static void check_fake_device(const Xpud__Device *device, void *count)
{
    const Xpud__DeviceProperties *properties = device->properties;
    ck_assert_str_eq(device->pci_address, "0000:3b:00.0");
    ck_assert_str_eq(properties->name, "Card ?");
    ck_assert_str_eq(properties->version, "9.0");
    ck_assert_str_eq(properties->driver_version, "CUDA 12.4");
    ck_assert_uint_eq(properties->max_clock_frequency, 1980);
    ck_assert_uint_eq(properties->max_num_sub_groups, 128);
    ck_assert_uint_eq(properties->n_sub_group_sizes, 3);
    ck_assert_uint_eq(properties->sub_group_sizes[2], 32);
    ck_assert_uint_eq(properties->max_work_groups[2], 65535);
    ck_assert_uint_eq(properties->global_mem_size, 80 * GIB);
    ck_assert_uint_eq(properties->preferred_vector_width_char, 1);
    ck_assert_uint_eq(properties->native_vector_width_half, 2);
    ck_assert_uint_eq(properties->gpu_eu_count, 512);
    ck_assert(is_default(properties, "gpu_eu_count"));
    ck_assert(is_default(properties, "native_vector_width_half"));
    ck_assert(!is_default(properties, "max_clock_frequency"));
    ++*(int *)count;
}

START_TEST(a_missing_or_old_driver_is_named)
{
    struct failure failure;
    assert_fails(cuda_load("libxpud-absent.so.1", &failure), NO_DEVICE,
                 "no NVIDIA driver is installed: libxpud-absent.so.1");
    assert_fails(cuda_load("libc.so.6", &failure), SYSTEM,
                 "too old or damaged: libc.so.6 has no cuInit, and xpud needs one for CUDA 11.7");
}
END_TEST

START_TEST(attributes_become_properties)
{
    struct failure failure;
    int count = 0;
    use_fake_driver();
    assert_succeeds(cuda_describe_devices(check_fake_device, &count, &failure));
    ck_assert_int_eq(count, 1);
}
END_TEST

START_TEST(having_no_usable_device_is_explained)
{
    struct failure failure;
    use_fake_driver();
    attributes[CU_DEVICE_EXPORTS_DESCRIPTORS] = 0;
    assert_fails(cuda_describe_devices(NULL, NULL, &failure), UNSUPPORTED,
                 "left out Card ? at 0000:3b:00.0: it cannot export");
    device_count = 0;
    assert_fails(cuda_describe_devices(NULL, NULL, &failure), NO_DEVICE, "has no device");
}
END_TEST

START_TEST(only_sticky_errors_lose_the_device)
{
    struct failure failure;
    use_fake_driver();
    assert_fails(fail_cuda(&failure, CU_ILLEGAL_ADDRESS, "job %d", 7), DEVICE_FAULT,
                 "job 7: words (words)");
    assert_fails(fail_cuda(&failure, CU_OUT_OF_MEMORY, "a"), OUT_OF_MEMORY, "a: ");
    assert_fails(fail_cuda(&failure, CU_LAUNCH_OUT_OF_RESOURCES, "a"), BAD_GEOMETRY, "a: ");
    assert_fails(fail_cuda(&failure, CU_UNKNOWN + 1, "a"), SYSTEM, "a: CUDA error 1000");
}
END_TEST

static void check_real_device(const Xpud__Device *device, void *listing)
{
    const Xpud__DeviceProperties *properties = device->properties;
    char line[512];
    snprintf(line, sizeof line, "GPU-%s, %s, %s, ", text_uuid(device->uuid.data).text,
             properties->name, properties->driver_version);
    assert_contains(listing, line);
    ck_assert_ptr_nonnull(strcasestr(listing, device->pci_address));

    const ProtobufCMessageDescriptor *type = properties->base.descriptor;
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        unsigned offset = field->quantifier_offset ? field->quantifier_offset : field->offset;
        uint64_t value = 0;
        memcpy(&value, (const char *)properties + offset,
               field->type == PROTOBUF_C_TYPE_UINT64 ? sizeof(uint64_t) : sizeof(uint32_t));
        ck_assert_msg(value || strcmp(field->name, "partition_max_sub_devices") == 0, "%s is zero",
                      field->name);
    }
}

START_TEST(a_real_device_agrees_with_nvidia_smi)
{
    struct failure failure;
    struct blob listing;
    const char *command = "nvidia-smi --format=csv --query-gpu=uuid,name,driver_version,pci.bus_id";
    FILE *smi = popen(command, "r"); // NOLINT(cert-env33-c): the command is a constant
    ck_assert_ptr_nonnull(smi);
    assert_succeeds(file_read_fd(fileno(smi), MIB, &listing, &failure));
    ck_assert_int_eq(pclose(smi), 0);
    assert_succeeds(xpud_backend.list_devices(check_real_device, listing.data, &failure));
    blob_fini(&listing);

    uint8_t unknown[UUID_BYTES] = {0};
    assert_fails(xpud_backend.device_open(unknown, &failure), NO_DEVICE, "no device 00000000-");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cuda discovery");
    TCase *tcase = test_case(suite, "discovery");
    tcase_add_test(tcase, a_missing_or_old_driver_is_named);
    tcase_add_test(tcase, attributes_become_properties);
    tcase_add_test(tcase, having_no_usable_device_is_explained);
    tcase_add_test(tcase, only_sticky_errors_lose_the_device);
    gpu_add_test(suite, a_real_device_agrees_with_nvidia_smi);
    return suite;
}
