/* Finding devices, their properties, and the arithmetic that builds on them. */
#include "tests/harness/session.h"

#include <stdio.h>
#include <stdlib.h>

static const xpud_device_info *device(void)
{
    return xpud_context_device(the.context);
}

static uint32_t find(const xpud_connection *connection, const char *selector)
{
    uint32_t index;
    assert_ok(xpud_device_find(connection, selector, &index));
    return index;
}

static uint32_t for_rank(const xpud_connection *connection, uint64_t rank)
{
    uint32_t index;
    assert_ok(xpud_device_for_rank(connection, rank, &index));
    return index;
}

START_TEST(a_uuid_has_three_forms_and_finds_its_device)
{
    const xpud_device_info *info = device();
    const uint8_t *bytes = info->uuid.bytes;
    char text[8];
    snprintf(text, sizeof text, "%02x%02x", bytes[0], bytes[1]);
    ck_assert(strlen(info->uuid_text) == 36 && strncmp(info->uuid_text, text, 4) == 0);
    ck_assert_mem_eq(info->uuid_halves, bytes, 16);
    ck_assert_uint_eq(info->uuid_halves[1] & 0xff, bytes[8]);

    uint32_t index = UINT32_MAX;
    xpud_uuid uuid = info->uuid;
    assert_ok(xpud_device_find_uuid(the.connection, &uuid, &index));
    ck_assert_uint_eq(index, info->index);
    ck_assert_uint_eq(find(the.connection, info->uuid_text), info->index);
    uuid.bytes[15] ^= 1;
    assert_status(xpud_device_find_uuid(the.connection, &uuid, &index), XPUD_ERROR_NO_DEVICE,
                  "no device's UUID");
    assert_status(xpud_device_find(the.connection, "quantum", &index), XPUD_ERROR_NO_DEVICE,
                  "not an index");
    assert_status(xpud_device_find(the.connection, "99", &index), XPUD_ERROR_NO_DEVICE,
                  "no device 99");
    ck_assert_uint_lt(for_rank(the.connection, UINT64_MAX), xpud_device_count(the.connection));
}
END_TEST

START_TEST(every_handle_leads_to_its_device)
{
    const xpud_kernel *kernel = session_kernel(&the, "empty");
    ck_assert_ptr_eq(xpud_kernel_module(kernel), the.module);
    ck_assert_ptr_eq(xpud_module_context(the.module), the.context);
    ck_assert_ptr_eq(xpud_queue_context(the.queue), the.context);
    ck_assert_ptr_eq(xpud_context_connection(the.context), the.connection);
    ck_assert_uint_eq(device()->index, find(the.connection, test_device()));
}
END_TEST

START_TEST(properties_are_readings_or_marked_as_defaults)
{
    const xpud_device_properties *properties = device()->properties;
    ck_assert_uint_eq(properties->struct_size, sizeof *properties);
    ck_assert_str_eq(properties->name, device()->name);
    ck_assert_str_eq(properties->device_type, device()->is_gpu ? "gpu" : "cpu");
    ck_assert(properties->is_available && properties->address_bits == 64);
    ck_assert(properties->max_compute_units > 0 && properties->max_work_item_dimensions == 3);
    ck_assert_uint_ge(properties->max_work_item_sizes[0], 256);
    ck_assert_uint_ge(properties->global_mem_size, properties->max_mem_alloc_size);
    ck_assert_uint_ge(properties->local_mem_size, 32 << 10);
    ck_assert_uint_eq(properties->mem_base_addr_align % 8, 0);
    ck_assert(properties->single_fp_config & XPUD_FP_ROUND_TO_NEAREST);
    ck_assert(!xpud_property_is_default(properties, "global_mem_size"));
    if (test_device_is_cpu()) {
        ck_assert(xpud_property_is_default(properties, "gpu_eu_count_per_subslice") ||
                  properties->gpu_eu_count_per_subslice == 1);
        ck_assert(properties->half_fp_config & XPUD_FP_ROUND_TO_NEAREST);
    }
    if (xpud_property_is_default(properties, "gpu_eu_count"))
        ck_assert_uint_eq(properties->gpu_eu_count, 512);
}
END_TEST

START_TEST(a_kernel_describes_its_parameters_and_limits)
{
    const xpud_kernel_info *info = xpud_kernel_get_info(session_kernel(&the, "saxpy"));
    ck_assert_uint_eq(info->param_count, 4);
    ck_assert(info->params[0]->kind == XPUD_ARG_POINTER && info->params[0]->type == XPUD_TYPE_F32);
    ck_assert(info->params[3]->kind == XPUD_ARG_VALUE && info->params[3]->type == XPUD_TYPE_U32);
    ck_assert_str_eq(info->params[3]->name, "n");
    ck_assert(info->max_group_size >= 256 && info->group_size_multiple >= 1);

    info = xpud_kernel_get_info(session_kernel(&the, "three_locals"));
    ck_assert(info->required_group[0] == 16 && info->local_bytes >= 64);
    ck_assert_int_eq(info->params[1]->kind, XPUD_ARG_LOCAL);

    uint32_t count = xpud_module_get_info(the.module)->kernel_count;
    ck_assert_uint_ge(count, 12);
    for (uint32_t i = 0; i < count; i++) {
        const xpud_kernel *kernel;
        assert_ok(xpud_module_get_kernel(the.module, i, &kernel));
        ck_assert_ptr_eq(session_kernel(&the, xpud_kernel_get_info(kernel)->name), kernel);
    }
}
END_TEST

START_TEST(the_largest_group_and_all_usable_local_memory_launch)
{
    uint32_t most = device()->properties->max_work_group_size;
    uint32_t group = xpud_largest_group(device(), NULL);
    ck_assert_uint_eq(group, device()->is_gpu ? most : 256);
    ck_assert_uint_eq(xpud_largest_group(device(), &(xpud_group_caps){32, 64}),
                      device()->is_gpu ? 64 : 32);
    ck_assert_uint_eq(xpud_largest_group(device(), &(xpud_group_caps){0, 0}), most);
    uint64_t local_bytes = xpud_usable_local_memory(device(), XPUD_DEFAULT_LOCAL_RESERVE);
    ck_assert_uint_eq(local_bytes, device()->properties->local_mem_size - 1024);
    ck_assert_uint_eq(xpud_usable_local_memory(device(), UINT64_MAX), 0);

    int *values = session_alloc(&the, XPUD_MEMORY_SHARED, (group + 1) * sizeof(int));
    for (uint32_t i = 0; i < group; i++)
        values[i] = 2;
    assert_ok(xpud_launch(the.queue, session_kernel(&the, "group_sums"),
                          &(xpud_range){1, {group}, {group}},
                          ARGS(xpud_arg_pointer(values + group), xpud_arg_pointer(values),
                               xpud_arg_local(local_bytes)),
                          NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_int_eq(values[group], 2 * group);
}
END_TEST

/* Intel's driver can pretend to have two GPUs of two tiles, on which nothing runs. */
START_TEST(ranks_go_round_whole_gpus_and_a_gpu_is_the_default)
{
    static const char *const settings[] = {
        "NEOReadDebugKeys=1",
        "SetCommandStreamReceiver=1",
        "ProductFamilyOverride=pvc",
        "HardwareInfoOverride=2x4x8",
        "AUBDumpCaptureFileName=/dev/null",
        "DisableDeepBind=1",
        "CreateMultipleRootDevices=2",
        "CreateMultipleSubDevices=2",
    };
    for (size_t i = 0; i < LENGTH(settings); i++)
        putenv((char *)settings[i]);
    setenv("ASAN_OPTIONS", "detect_leaks=0:new_delete_type_mismatch=0", 1); /* both are Intel's */
    struct daemon server;
    xpud_connection *connection;
    daemon_init(&server, "intel");
    daemon_start(&server, (const char *[]){"--drivers", "level_zero,cpu", NULL});
    assert_ok(xpud_connect(server.socket.text, &connection));

    const uint32_t parents[] = {XPUD_NO_PARENT, 0, 0, XPUD_NO_PARENT, 3, 3, XPUD_NO_PARENT};
    ck_assert_uint_eq(xpud_device_count(connection), LENGTH(parents));
    for (uint32_t i = 0; i < LENGTH(parents); i++) {
        const xpud_device_info *info;
        assert_ok(xpud_device_get_info(connection, i, &info));
        ck_assert_uint_eq(info->parent, parents[i]);
        ck_assert_uint_eq(find(connection, info->uuid_text), i);
    }
    ck_assert(find(connection, NULL) == 0 && find(connection, "cpu") == 6);
    ck_assert(for_rank(connection, 0) == 0 && for_rank(connection, 1) == 3 &&
              for_rank(connection, 6) == 0);
    xpud_disconnect(connection);
    daemon_stop(&server);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("devices");
    TCase *tcase = session_case(suite, "devices");
    tcase_add_test(tcase, a_uuid_has_three_forms_and_finds_its_device);
    tcase_add_test(tcase, every_handle_leads_to_its_device);
    tcase_add_test(tcase, properties_are_readings_or_marked_as_defaults);
    tcase_add_test(tcase, a_kernel_describes_its_parameters_and_limits);
    tcase_add_test(tcase, the_largest_group_and_all_usable_local_memory_launch);
    if (test_device_is_cpu() && access("/usr/lib/x86_64-linux-gnu/libze_intel_gpu.so.1", R_OK) == 0)
        tcase_add_test(test_case(suite, "several"),
                       ranks_go_round_whole_gpus_and_a_gpu_is_the_default);
    else
        test_skip("ranks_go_round_whole_gpus_and_a_gpu_is_the_default",
                  "it needs Intel's driver and the CPU device");
    return suite;
}
