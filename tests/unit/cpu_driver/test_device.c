/* Starting the driver, the device's properties, and memory. */
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>

#include "tests/unit/cpu_driver/rig.h"

#define MIB ((size_t)1 << 20)

static ze_device_properties_t device_properties(ze_structure_type_t type)
{
    ze_device_properties_t properties = {.stype = type};
    assert_ok(zeDeviceGetProperties(rig.device, &properties));
    return properties;
}

static bool has_extension(const char *name)
{
    ze_driver_extension_properties_t extensions[8];
    uint32_t count = LENGTH(extensions);
    assert_ok(zeDriverGetExtensionProperties(rig.driver, &count, extensions));
    for (uint32_t i = 0; i < count; i++) {
        if (strcmp(extensions[i].name, name) == 0)
            return true;
    }
    return false;
}

static ze_result_t allocate_device(const void *next, size_t size, size_t alignment, void **pointer)
{
    ze_device_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, next, 0, 0};
    return zeMemAllocDevice(rig.context, &desc, size, alignment, rig.device, pointer);
}

static ze_memory_type_t memory_type(const void *pointer)
{
    ze_memory_allocation_properties_t properties = {
        .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES,
    };
    assert_ok(zeMemGetAllocProperties(rig.context, pointer, &properties, NULL));
    return properties.type;
}

START_TEST(reports_one_integrated_cpu)
{
    rig_select_driver();
    assert_ok(zeInit(0));
    rig_open();
    uint32_t count = 0;
    assert_ok(zeDeviceGet(rig.driver, &count, NULL));
    ck_assert_uint_eq(count, 1);
    assert_ok(zeDeviceGetSubDevices(rig.device, &count, NULL));
    ck_assert_uint_eq(count, 0);
    assert_ok(zeDeviceGetStatus(rig.device));
    assert_ok(zeContextGetStatus(rig.context));

    ze_device_properties_t device = device_properties(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
    ck_assert_int_eq(device.type, ZE_DEVICE_TYPE_CPU);
    ck_assert_uint_eq(device.flags, ZE_DEVICE_PROPERTY_FLAG_INTEGRATED);
    ck_assert_uint_eq(device.kernelTimestampValidBits, 64);
    ck_assert_uint_gt(device.numSubslicesPerSlice, 0);
    ck_assert_uint_gt(strlen(device.name), 0);
#ifdef __x86_64__
    ck_assert_int_eq(device.vendorId == 0x8086, __builtin_cpu_is("intel") != 0);
    ck_assert_int_eq(device.vendorId == 0x1022, __builtin_cpu_is("amd") != 0);
#endif

    ze_device_memory_properties_t memory = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES};
    count = 1;
    assert_ok(zeDeviceGetMemoryProperties(rig.device, &count, &memory));
    ck_assert_uint_ge(memory.totalSize, device.maxMemAllocSize);
    ck_assert_uint_le(memory.totalSize, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));

    ze_device_module_properties_t module = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES};
    assert_ok(zeDeviceGetModuleProperties(rig.device, &module));
    ck_assert_uint_ge(module.spirvVersionSupported, ZE_MAKE_VERSION(1, 0));
    ck_assert(module.flags & ZE_DEVICE_MODULE_FLAG_FP64);
    ck_assert(module.fp32flags & ZE_DEVICE_FP_FLAG_INF_NAN);
    rig_close();
}
END_TEST

START_TEST(knobs_change_the_properties)
{
    setenv("XPUD_CPU_DISCRETE", "1", 1);
    setenv("XPUD_CPU_TIMER_HZ", "12000000", 1);
    setenv("XPUD_CPU_TIMESTAMP_BITS", "36", 1);
    setenv("XPUD_CPU_MAX_FILL_PATTERN", "16", 1);
    rig_open();
    ze_device_properties_t device = device_properties(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
    ck_assert_uint_eq(device.flags, 0);
    ck_assert_uint_eq(device.timestampValidBits, 36);
    ck_assert_uint_eq(device.timerResolution, 83);
    device = device_properties(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2);
    ck_assert_uint_eq(device.timerResolution, 12000000);

    ze_command_queue_group_properties_t group = {
        .stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES,
    };
    uint32_t count = 1;
    assert_ok(zeDeviceGetCommandQueueGroupProperties(rig.device, &count, &group));
    ck_assert_uint_eq(group.maxMemoryFillPatternSize, 16);
    uint8_t pattern[32] = {0};
    assert_result(
        zeCommandListAppendMemoryFill(rig.list, rig_memory(64), pattern, 32, 64, NULL, 0, NULL),
        ERROR_INVALID_SIZE);
    rig_close();
}
END_TEST

START_TEST(ticks_wrap_at_the_valid_bits)
{
    setenv("XPUD_CPU_TIMESTAMP_BITS", "48", 1);
    setenv("XPUD_CPU_TICK_OFFSET", "281474976710655", 1); /* the last tick of 48 bits */
    uint64_t before = monotonic_ns();
    rig_open();
    uint64_t host;
    uint64_t ticks;
    assert_ok(zeDeviceGetGlobalTimestamps(rig.device, &host, &ticks));
    ck_assert_uint_gt(ticks, 0);
    ck_assert_uint_le(ticks, monotonic_ns() - before);
    rig_close();
}
END_TEST

static void assert_cannot_start(const char *reason)
{
    rig_begin_capture();
    ze_result_t result = zeInit(0);
    struct path messages = rig_end_capture();
    assert_result(result, ERROR_UNINITIALIZED);
    assert_contains(messages.text, reason);
}

static const struct {
    const char *variable;
    const char *value;
    const char *reason;
} bad_starts[] = {
    {"XPUD_CPU_THREADS", "0", "from 1 to 4096"},
    {"XPUD_CPU_TIMESTAMP_BITS", "65", "from 1 to 64"},
    {"XPUD_CPU_TICK_OFFSET", "-1", "XPUD_CPU_TICK_OFFSET is '-1'"},
    {"XPUD_CPU_HOST_IMPORT", "yes", "not extension, flag or none"},
};

START_TEST(says_why_it_cannot_start)
{
    rig_select_driver();
    setenv(bad_starts[_i].variable, bad_starts[_i].value, 1);
    assert_cannot_start(bad_starts[_i].reason);
}
END_TEST

START_TEST(leaves_the_process_its_signals_and_no_other_platform)
{
    /* It takes the signals of a crash, to note the kernel; see daemon/cpu_driver/crash.h. */
    static const int numbers[] = {SIGABRT, SIGTERM, SIGINT, SIGUSR1};
    struct sigaction before[LENGTH(numbers)];
    for (size_t i = 0; i < LENGTH(numbers); i++)
        sigaction(numbers[i], NULL, &before[i]);
    rig_open();
    for (size_t i = 0; i < LENGTH(numbers); i++) {
        struct sigaction after;
        sigaction(numbers[i], NULL, &after);
        ck_assert(after.sa_handler == before[i].sa_handler);
    }
    ck_assert_ptr_null(dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_NOLOAD));
    rig_close();
}
END_TEST

START_TEST(allocates_and_describes_memory)
{
    rig_open();
    char *device;
    void *host;
    ze_host_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    assert_ok(allocate_device(NULL, 100, 2 * MIB, (void **)&device));
    assert_ok(zeMemAllocHost(rig.context, &desc, 100, 0, &host));
    ck_assert_uint_eq((uintptr_t)device % (2 * MIB), 0);
    ck_assert_int_eq(memory_type(device + 99), ZE_MEMORY_TYPE_DEVICE);
    ck_assert_int_eq(memory_type(device + 100), ZE_MEMORY_TYPE_UNKNOWN);
    ck_assert_int_eq(memory_type(host), ZE_MEMORY_TYPE_HOST);
    ck_assert_int_eq(memory_type(rig_memory(1)), ZE_MEMORY_TYPE_SHARED);

    assert_result(zeMemFree(rig.context, device + 1), ERROR_INVALID_ARGUMENT);
    assert_ok(zeMemFree(rig.context, device));
    assert_result(zeMemFree(rig.context, device), ERROR_INVALID_ARGUMENT);
    assert_result(allocate_device(NULL, 0, 0, &host), ERROR_UNSUPPORTED_SIZE);
    assert_result(allocate_device(NULL, 8, 3, &host), ERROR_UNSUPPORTED_ALIGNMENT);
    rig_close();
}
END_TEST

START_TEST(enforces_memory_limits)
{
    setenv("XPUD_CPU_MEMORY_BYTES", "4194304", 1);
    rig_open();
    void *first;
    void *second;
    assert_ok(allocate_device(NULL, 3 * MIB, 0, &first));
    assert_result(allocate_device(NULL, 2 * MIB, 0, &second), ERROR_OUT_OF_DEVICE_MEMORY);
    assert_ok(zeMemFree(rig.context, first));
    assert_ok(allocate_device(NULL, 4 * MIB, 0, &second));

    ze_relaxed_allocation_limits_exp_desc_t relaxed = {
        .stype = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
        .flags = ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE,
    };
    ze_host_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    ck_assert(has_extension(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME));
    assert_result(zeMemAllocHost(rig.context, &desc, 5 * MIB, 0, &first), ERROR_UNSUPPORTED_SIZE);
    desc.pNext = &relaxed;
    assert_ok(zeMemAllocHost(rig.context, &desc, 5 * MIB, 0, &first));
    assert_result(allocate_device(&relaxed, SIZE_MAX, 0, &first), ERROR_UNSUPPORTED_SIZE);
    rig_close();
}
END_TEST

static ze_result_t import_by_extension(void *memory, size_t size, void **pointer)
{
    struct {
        ze_structure_type_t stype;
        const void *next;
        void *memory;
        uint64_t size;
    } memmap = {(ze_structure_type_t)0x20037, NULL, memory, size};
    ze_host_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, &memmap, 0};
    return zeMemAllocHost(rig.context, &desc, size, 0, pointer);
}

static char *map_memfd(size_t size)
{
    struct failure failure;
    int fd = memfd_new_sized("slab", size, &failure);
    char *mapping = memfd_map(fd, size, PROT_READ | PROT_WRITE, &failure);
    ck_assert_ptr_nonnull(mapping);
    close(fd);
    return mapping;
}

static const char *const import_modes[] = {"extension", "flag", "none"};

START_TEST(imports_only_in_the_chosen_way)
{
    setenv("XPUD_CPU_HOST_IMPORT", import_modes[_i], 1);
    rig_open();
    char *mapping = map_memfd(MIB);
    void *pointer;
    ck_assert_int_eq(has_extension("ZE_extension_external_memmap_sysmem"), _i == 0);
    assert_ok(import_by_extension(mapping, MIB, &pointer));
    ck_assert_int_eq(pointer == mapping, _i == 0);
    assert_ok(zeMemFree(rig.context, pointer));

    ze_host_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, NULL, 1U << 30};
    pointer = mapping;
    assert_ok(zeMemAllocHost(rig.context, &desc, MIB, 0, &pointer));
    ck_assert_int_eq(pointer == mapping, _i == 1);
    rig_close();
    ck_assert_int_eq(msync(mapping, MIB, MS_ASYNC), 0); /* it is still the caller's */
}
END_TEST

START_TEST(refuses_a_bad_import)
{
    rig_open();
    char *mapping = map_memfd(3 * MIB);
    void *pointer;
    munmap(mapping + 2 * MIB, MIB);
    assert_result(import_by_extension(mapping, 3 * MIB, &pointer), ERROR_INVALID_ARGUMENT);
    assert_result(import_by_extension(mapping + 1, MIB, &pointer), ERROR_INVALID_ARGUMENT);
    assert_result(import_by_extension(mapping, 100, &pointer), ERROR_INVALID_ARGUMENT);
    assert_ok(import_by_extension(mapping + MIB, MIB, &pointer));
    assert_result(import_by_extension(mapping, 2 * MIB, &pointer), ERROR_INVALID_ARGUMENT);
    assert_ok(import_by_extension(mapping, MIB, &pointer));
    rig_close();
}
END_TEST

START_TEST(refuses_synchronous_lists_and_exported_memory)
{
    rig_open();
    ze_command_list_handle_t list;
    ze_command_queue_desc_t synchronous = {
        .stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
        .mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
    };
    assert_result(zeCommandListCreateImmediate(rig.context, rig.device, &synchronous, &list),
                  ERROR_UNSUPPORTED_FEATURE);

    void *pointer;
    ze_external_memory_export_desc_t export = {
        .stype = ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC,
        .flags = ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF,
    };
    assert_result(allocate_device(&export, MIB, 0, &pointer), ERROR_UNSUPPORTED_ENUMERATION);
    rig_close();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cpu_driver/device");
    TCase *tcase = test_case(suite, "device");
    tcase_add_test(tcase, reports_one_integrated_cpu);
    tcase_add_test(tcase, knobs_change_the_properties);
    tcase_add_test(tcase, ticks_wrap_at_the_valid_bits);
    tcase_add_loop_test(tcase, says_why_it_cannot_start, 0, LENGTH(bad_starts));
    tcase_add_test(tcase, leaves_the_process_its_signals_and_no_other_platform);
    tcase_add_test(tcase, allocates_and_describes_memory);
    tcase_add_test(tcase, enforces_memory_limits);
    tcase_add_loop_test(tcase, imports_only_in_the_chosen_way, 0, LENGTH(import_modes));
    tcase_add_test(tcase, refuses_a_bad_import);
    tcase_add_test(tcase, refuses_synchronous_lists_and_exported_memory);
    return suite;
}
