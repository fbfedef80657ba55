/* The Level Zero driver's tables, its driver handles, devices and contexts. */
#include <dlfcn.h>
#include <level_zero/ze_ddi.h>
#include <level_zero/zes_ddi.h>
#include <level_zero/zet_ddi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "proto/limits.h"
#include "tests/harness/level_zero.h"
#include "tests/harness/server.h"

#define ROOM 128 /* more entries than any table has */

static const ze_context_desc_t context_description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};

/* ---- The tables, without a loader ---- */

typedef ze_result_t get_table_fn(ze_api_version_t version, void **table);

static ze_result_t get_table(const char *name, uint32_t version, void *table[ROOM])
{
    static void *library;
    if (!library)
        library = dlopen(level_zero_library().text, RTLD_NOW);
    ck_assert_msg(library, "%s", dlerror());
    get_table_fn *get = (get_table_fn *)dlsym(library, name);
    ck_assert_msg(get, "the driver lacks %s", name);
    memset(table, 0, ROOM * sizeof *table);
    return get((ze_api_version_t)version, table);
}

/* Returns how many entries the driver fills, and checks that it leaves no gap. */
static size_t table_length(const char *name, uint32_t version)
{
    void *table[ROOM];
    ck_assert_int_eq(get_table(name, version, table), ZE_RESULT_SUCCESS);
    size_t length = 0;
    for (size_t i = 0; i < ROOM; i++)
        length += table[i] != NULL;
    ck_assert_ptr_null(table[length]);
    return length;
}

// clang-format off
#define TABLE(prefix, name, type) {#prefix "Get" #name "ProcAddrTable", sizeof(prefix##_##type##_dditable_t)}
// clang-format on

static const struct {
    const char *name;
    size_t bytes;
} tables[] = {
    TABLE(ze, Global, global),
    TABLE(ze, Driver, driver),
    TABLE(ze, Device, device),
    TABLE(ze, Context, context),
    TABLE(ze, CommandQueue, command_queue),
    TABLE(ze, CommandList, command_list),
    TABLE(ze, Event, event),
    TABLE(ze, EventPool, event_pool),
    TABLE(ze, Fence, fence),
    TABLE(ze, Image, image),
    TABLE(ze, Kernel, kernel),
    TABLE(ze, KernelExp, kernel_exp),
    TABLE(ze, Mem, mem),
    TABLE(ze, Module, module),
    TABLE(ze, VirtualMem, virtual_mem),
    TABLE(zes, Driver, driver),
    TABLE(zes, Device, device),
    TABLE(zes, Engine, engine),
    TABLE(zes, Power, power),
    TABLE(zet, Debug, debug),
};

START_TEST(tables_are_filled_as_far_as_the_loader_has_room)
{
    for (size_t i = 0; i < LENGTH(tables); i++)
        ck_assert_msg(table_length(tables[i].name, ZE_API_VERSION_CURRENT) * sizeof(void *) ==
                          tables[i].bytes,
                      "%s does not fit the headers' table", tables[i].name);

    /* The loaders 1.8, 1.21 and 1.32, and one that is yet to come. */
    static const uint32_t lengths[][2] = {{4, 28}, {12, 36}, {17, 52}, {99, 52}};
    for (size_t i = 0; i < LENGTH(lengths); i++)
        ck_assert_uint_eq(
            table_length("zeGetCommandListProcAddrTable", ZE_MAKE_VERSION(1, lengths[i][0])),
            lengths[i][1]);

    void *table[ROOM];
    ck_assert_int_eq(get_table("zeGetMemProcAddrTable", ZE_MAKE_VERSION(2, 4), table),
                     ZE_RESULT_ERROR_UNSUPPORTED_VERSION);
    ck_assert_ptr_null(table[0]);
}
END_TEST

START_TEST(a_recent_loader_finds_the_driver_by_type_and_through_sysman)
{
    void *table[ROOM];
    ck_assert_int_eq(get_table("zeGetGlobalProcAddrTable", ZE_MAKE_VERSION(1, 12), table), 0);
    ze_result_t (*init_drivers)(uint32_t *, ze_driver_handle_t *, const void *) = table[1];
    struct {
        ze_base_desc_t base;
        uint32_t types;
    } wanted = {.types = 1};
    ze_driver_handle_t driver;
    uint32_t count = 1;
    assert_ze(init_drivers(&count, &driver, &wanted));
    ck_assert_ptr_eq(driver, ze.driver);
    wanted.types = 2; /* NPUs */
    assert_ze(init_drivers(&count, &driver, &wanted));
    ck_assert_uint_eq(count, 0);

    ck_assert_int_eq(get_table("zesGetGlobalProcAddrTable", ZE_MAKE_VERSION(1, 12), table), 0);
    assert_ze(((ze_result_t(*)(uint32_t))table[0])(0));
    ck_assert_int_eq(get_table("zesGetDeviceProcAddrTable", ZE_MAKE_VERSION(1, 12), table), 0);
    ze_device_handle_t device;
    count = 1;
    assert_ze(((ze_pfnDeviceGet_t)table[29])(ze.driver, &count, &device));
    ck_assert_ptr_eq(device, ze.device);
}
END_TEST

/* ---- The driver and its device ---- */

START_TEST(what_is_absent_is_an_unsupported_feature)
{
    const ze_sampler_desc_t sampler = {.stype = ZE_STRUCTURE_TYPE_SAMPLER_DESC};
    assert_ze_error(zeSamplerCreate(ze.context, ze.device, &sampler, &(ze_sampler_handle_t){0}),
                    ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "does not have");
    assert_ze_error(zeVirtualMemReserve(ze.context, &ze, 4096, &(void *){0}),
                    ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "");
    assert_ze_error(zesDeviceReset(ze.device, true), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "");
    assert_ze_error(
        zeDriverGetExtensionFunctionAddress(ze.driver, "zeMemGetPitchFor2dImage", &(void *){0}),
        ZE_RESULT_ERROR_INVALID_ARGUMENT, "");
}
END_TEST

START_TEST(the_device_is_described_as_the_daemon_describes_it)
{
    const xpud_device_info *info = xpud_context_device(the.context);
    ze_device_luid_ext_properties_t unknown = {.stype =
                                                   ZE_STRUCTURE_TYPE_DEVICE_LUID_EXT_PROPERTIES};
    ze_eu_count_ext_t units = {.stype = ZE_STRUCTURE_TYPE_EU_COUNT_EXT};
    unknown.pNext = &units;
    ze_device_properties_t device = {ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, .pNext = &unknown};
    assert_ze(zeDeviceGetProperties(ze.device, &device));
    ck_assert(device.stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES && device.pNext == &unknown);
    ck_assert_int_eq(device.type, ZE_DEVICE_TYPE_GPU);
    ck_assert_str_eq(device.name, info->name);
    ck_assert_mem_eq(device.uuid.id, info->uuid.bytes, sizeof info->uuid);
    ck_assert_uint_eq(device.maxMemAllocSize, info->properties->max_mem_alloc_size);
    ck_assert_uint_eq(units.numTotalEUs, info->properties->max_compute_units);
    ck_assert_uint_eq(device.numEUsPerSubslice * device.numSubslicesPerSlice * device.numSlices,
                      units.numTotalEUs);
    ck_assert_uint_eq(device.timerResolution, 1);
    device.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    assert_ze(zeDeviceGetProperties(ze.device, &device));
    ck_assert_uint_eq(device.timerResolution, NS_PER_S);

    ze_device_compute_properties_t compute = {.stype = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
    assert_ze(zeDeviceGetComputeProperties(ze.device, &compute));
    ck_assert_uint_eq(compute.maxTotalGroupSize, info->properties->max_work_group_size);
    ck_assert_uint_eq(compute.maxSharedLocalMemory, info->properties->local_mem_size);
    ck_assert_uint_eq(compute.numSubGroupSizes, info->properties->sub_group_size_count);
    ck_assert_uint_eq(compute.subGroupSizes[0], info->properties->sub_group_sizes[0]);

    ze_device_module_properties_t module = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES};
    assert_ze(zeDeviceGetModuleProperties(ze.device, &module));
    ck_assert(module.fp32flags & ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST);
    ck_assert_int_eq(!(module.flags & ZE_DEVICE_MODULE_FLAG_FP64),
                     !info->properties->double_fp_config);

    ze_device_memory_properties_t memory[2] = {
        {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES}};
    uint32_t count = 2;
    assert_ze(zeDeviceGetMemoryProperties(ze.device, &count, memory));
    ck_assert_uint_eq(count, 1);
    ck_assert_uint_eq(memory[0].totalSize, info->properties->global_mem_size);
}
END_TEST

START_TEST(global_timestamps_pair_the_raw_clock_with_the_devices)
{
    uint64_t host[2];
    uint64_t device[2];
    uint64_t before_ns = clock_ns(CLOCK_MONOTONIC_RAW);
    assert_ze(zeDeviceGetGlobalTimestamps(ze.device, &host[0], &device[0]));
    test_pause();
    assert_ze(zeDeviceGetGlobalTimestamps(ze.device, &host[1], &device[1]));
    ck_assert(before_ns <= host[0] && host[1] <= clock_ns(CLOCK_MONOTONIC_RAW));
    ck_assert(0 < device[0] && device[0] < device[1]);
}
END_TEST

/* So every process reads the same timestamps from an event that they share. */
START_TEST(ticks_count_from_a_full_hour)
{
    uint64_t host;
    uint64_t ticks;
    uint64_t before_ns = unix_ns();
    assert_ze(zeDeviceGetGlobalTimestamps(ze.device, &host, &ticks));
    uint64_t after_ns = unix_ns();
    ck_assert_uint_le((after_ns - ticks) % (3600 * NS_PER_S), after_ns - before_ns);
}
END_TEST

START_TEST(a_handle_of_the_wrong_kind_is_refused)
{
    assert_ze_error(zeContextGetStatus((ze_context_handle_t)ze.device),
                    ZE_RESULT_ERROR_INVALID_NULL_HANDLE, "wrong kind");
    ze_device_handle_t stranger = (ze_device_handle_t)ze.driver;
    assert_ze_error(
        zeContextCreateEx(ze.driver, &context_description, 1, &stranger, &(ze_context_handle_t){0}),
        ZE_RESULT_ERROR_INVALID_ARGUMENT, "device 0 of the list");
}
END_TEST

START_TEST(the_default_context_is_one_and_stays)
{
    ze_context_handle_t context = LATER(zeDriverGetDefaultContext)(ze.driver);
    assert_ze(zeContextGetStatus(context));
    assert_ze_error(zeContextDestroy(context), ZE_RESULT_ERROR_INVALID_ARGUMENT, "default");
    ck_assert_ptr_eq(LATER(zeDriverGetDefaultContext)(ze.driver), context);
}
END_TEST

START_TEST(a_forked_child_cannot_use_its_parents_context_but_makes_its_own)
{
    const ze_host_mem_alloc_desc_t host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    int *kept = level_zero_alloc(&ze, ZE_MEMORY_TYPE_HOST, sizeof *kept);
    *kept = 7;
    pid_t child = fork();
    if (child == 0) {
        assert_ze_error(zeMemAllocHost(ze.context, &host, 4, 0, &(void *){0}),
                        ZE_RESULT_ERROR_DEVICE_LOST, "parent process");
        assert_ze(zeMemFree(ze.context, kept));
        assert_ze(zeContextDestroy(ze.context));
        assert_ze(zeContextCreate(ze.driver, &context_description, &ze.context));
        *(int *)level_zero_alloc(&ze, ZE_MEMORY_TYPE_HOST, sizeof(int)) = 8;
        _exit(0);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    ck_assert_int_eq(*kept, 7);
    assert_ze(zeMemFree(ze.context, kept));
}
END_TEST

/* ---- With a daemon of the test's own, or none ---- */

START_TEST(without_a_daemon_there_is_no_driver)
{
    daemon_init(&server, "absent");
    setenv("XPUD_LEVEL_ZERO_DEBUG", _i ? "1" : "", 1);
    struct path output = test_write_text("output", "");
    ck_assert(freopen(output.text, "w", stderr));
    ck_assert_int_eq(level_zero_init(&server), ZE_RESULT_ERROR_UNINITIALIZED);
    fflush(stderr);

    struct blob text;
    struct failure failure;
    assert_succeeds(file_read(output.text, 65536, &text, &failure));
    if (_i)
        assert_contains((char *)text.data, server.socket.text);
    else
        ck_assert_uint_eq(text.size, 0);
    blob_fini(&text);
}
END_TEST

static size_t count_workers(void)
{
    Xpud__Reply *reply = daemon_status(&server);
    size_t count = reply->status->n_workers;
    message_free(reply);
    return count;
}

START_TEST(contexts_start_no_worker_until_they_are_used)
{
    static ze_context_handle_t contexts[5000];
    server_start("");
    level_zero_open(&ze, &server);
    for (size_t i = 0; i < LENGTH(contexts); i++)
        assert_ze(zeContextCreate(ze.driver, &context_description, &contexts[i]));
    for (size_t i = 0; i < LENGTH(contexts); i++)
        assert_ze(zeContextDestroy(contexts[i]));
    assert_ze(zeDeviceGetStatus(ze.device));
    ck_assert_uint_eq(count_workers(), 0);
    level_zero_alloc(&ze, ZE_MEMORY_TYPE_DEVICE, 1);
    ck_assert_uint_eq(count_workers(), 1);
    level_zero_close(&ze);
    server_stop();
}
END_TEST

START_TEST(contexts_take_more_connections_up_to_the_tenants_quota)
{
    const ze_host_mem_alloc_desc_t host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    ze_context_handle_t contexts[2 * LIMIT_CLIENT_CONTEXTS];
    size_t *numbers[LENGTH(contexts)];
    server_start("[limits]\nclients = 2\n");
    level_zero_open(&ze, &server);
    for (size_t i = 0; i < LENGTH(contexts); i++) {
        assert_ze(zeContextCreate(ze.driver, &context_description, &contexts[i]));
        assert_ze(zeMemAllocHost(contexts[i], &host, sizeof i, 0, (void **)&numbers[i]));
        *numbers[i] = i;
    }
    test_allow_open_fd(); /* The second connection stays, for later contexts. */
    assert_ze_error(zeMemAllocHost(ze.context, &host, 4, 0, &(void *){0}),
                    ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "clients = 2");
    for (size_t i = 0; i < LENGTH(contexts); i++) {
        ck_assert_uint_eq(*numbers[i], i);
        assert_ze(zeContextDestroy(contexts[i]));
    }
    level_zero_close(&ze);
    server_stop();
}
END_TEST

START_TEST(a_context_is_lost_with_its_daemon_and_a_new_one_finds_the_next)
{
    const ze_host_mem_alloc_desc_t host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    server_start("");
    level_zero_open(&ze, &server);
    level_zero_alloc(&ze, ZE_MEMORY_TYPE_DEVICE, 1);
    server_stop();
    assert_ze_error(zeDeviceGetStatus(ze.device), ZE_RESULT_ERROR_DEVICE_LOST, server.socket.text);
    assert_ze_error(zeMemAllocHost(ze.context, &host, 4, 0, &(void *){0}),
                    ZE_RESULT_ERROR_DEVICE_LOST, "daemon");

    daemon_start(&server, NULL);
    assert_ze(zeDeviceGetStatus(ze.device));
    test_allow_open_fd(); /* The first connection stays, since the devices' records are in it. */
    assert_ze_error(zeContextGetStatus(ze.context), ZE_RESULT_ERROR_DEVICE_LOST, "new context");
    assert_ze(zeContextDestroy(ze.context));
    assert_ze(zeContextCreate(ze.driver, &context_description, &ze.context));
    *(int *)level_zero_alloc(&ze, ZE_MEMORY_TYPE_HOST, sizeof(int)) = 1;
    level_zero_close(&ze);
    server_stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ze_driver");
    TCase *tcase = level_zero_case(suite, "driver");
    tcase_add_test(tcase, tables_are_filled_as_far_as_the_loader_has_room);
    tcase_add_test(tcase, a_recent_loader_finds_the_driver_by_type_and_through_sysman);
    tcase_add_test(tcase, what_is_absent_is_an_unsupported_feature);
    tcase_add_test(tcase, the_device_is_described_as_the_daemon_describes_it);
    tcase_add_test(tcase, global_timestamps_pair_the_raw_clock_with_the_devices);
    tcase_add_test(tcase, ticks_count_from_a_full_hour);
    tcase_add_test(tcase, a_handle_of_the_wrong_kind_is_refused);
    tcase_add_test(tcase, the_default_context_is_one_and_stays);
    tcase_add_test(tcase, a_forked_child_cannot_use_its_parents_context_but_makes_its_own);

    tcase = test_case(suite, "daemons");
    tcase_add_loop_test(tcase, without_a_daemon_there_is_no_driver, 0, 2);
    tcase_add_test(tcase, contexts_start_no_worker_until_they_are_used);
    tcase_add_test(tcase, contexts_take_more_connections_up_to_the_tenants_quota);
    tcase_add_test(tcase, a_context_is_lost_with_its_daemon_and_a_new_one_finds_the_next);
    return suite;
}
