/*
 * The backend on Intel's real driver, in the mode that needs no GPU. Properties, allocation,
 * compilation and submission are real there, but nothing executes.
 */
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/level_zero/builtin.h"
#include "tests/unit/level_zero/rig.h"

#define DEVICE_COUNT 6 /* two, each followed by its two tiles */

enum {
    TGLLP,
    ACM_G10,
    PVC,
    PRODUCT_COUNT
};

static const struct {
    const char *family;
    const char *layout; /* slices, sub-slices and EUs */
    bool integrated;
    bool has_double;
    uint32_t simd_width;
    uint32_t eus_per_subslice;
} products[PRODUCT_COUNT] = {
    [TGLLP] = {"tgllp", "1x6x16", true, false, 8, 16},
    [ACM_G10] = {"acm-g10", "2x4x16", false, false, 8, 16},
    [PVC] = {"pvc", "2x4x8", false, true, 16, 8},
};

/* Intel's compiler deletes some objects with the wrong size. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "new_delete_type_mismatch=0";
}

/* Intel's compiler leaks a little for each kernel that it leaves out. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libigc.so\n";
}

static void simulate(int product)
{
    rig_simulate_intel(products[product].family, products[product].layout);
    rig_set("CreateMultipleRootDevices", "2");
    rig_set("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE");
    /* This product has no tiles in reality, and with two its default engine aborts zeInit. */
    if (product == ACM_G10)
        rig_set("NodeOrdinal", "0");
    spy.jobs_end_at_once = true;
}

static void start(int product, size_t device)
{
    simulate(product);
    rig_load("level_zero");
    rig_open(device);
}

static bool same_bytes(ProtobufCBinaryData a, ProtobufCBinaryData b)
{
    return a.len == b.len && memcmp(a.data, b.data, a.len) == 0;
}

static void check_tree(void)
{
    ck_assert_uint_eq(rig.device_count, DEVICE_COUNT);
    for (size_t i = 0; i < DEVICE_COUNT; i++) {
        const Xpud__Device *device = rig.devices[i];
        bool is_root = i % 3 == 0;
        ck_assert_uint_eq(device->uuid.len, UUID_BYTES);
        ck_assert_uint_eq(device->properties->partition_max_sub_devices, is_root ? 2 : 0);
        if (is_root)
            ck_assert_uint_eq(device->parent_uuid.len, 0);
        else
            ck_assert(same_bytes(device->parent_uuid, rig.devices[i - i % 3]->uuid));
        for (size_t earlier = 0; earlier < i; earlier++)
            ck_assert(!same_bytes(device->uuid, rig.devices[earlier]->uuid));
    }
}

static void check_properties(const Xpud__DeviceProperties *tile, int product)
{
    ck_assert_str_eq(tile->device_type, "gpu");
    ck_assert_str_eq(tile->vendor, "Intel(R) Corporation");
    assert_contains(tile->name, "Intel");
    assert_contains(tile->driver_version, "1.");
    ck_assert_str_ne(tile->version, "");
    ck_assert_uint_eq(tile->gpu_eu_simd_width, products[product].simd_width);
    ck_assert_uint_eq(tile->gpu_eu_count_per_subslice, products[product].eus_per_subslice);
    ck_assert_uint_eq(tile->gpu_eu_count,
                      product == TGLLP ? 96 : 8 * tile->gpu_eu_count_per_subslice);
    ck_assert_uint_eq(tile->max_compute_units, tile->gpu_eu_count);
    ck_assert(!rig_is_default(tile, "gpu_eu_count") && rig_is_default(tile, "mem_base_addr_align"));
    ck_assert_uint_eq(tile->max_num_sub_groups * tile->sub_group_sizes[0],
                      tile->max_work_group_size);
    ck_assert_uint_ge(tile->max_work_item_sizes[0], 256);
    ck_assert_uint_ge(tile->local_mem_size, 64 << 10);
    ck_assert_uint_ge(tile->max_parameter_size, 1024);
    ck_assert_uint_ge(tile->global_mem_size, GIB);
    ck_assert_uint_gt(tile->max_mem_alloc_size, 0);
    ck_assert(tile->profiling_timer_resolution > 1 && tile->profiling_timer_resolution < 1000);
    ck_assert(tile->n_single_fp_config > 0 && tile->n_half_fp_config > 0);
    ck_assert_int_eq(tile->n_double_fp_config > 0, products[product].has_double);
    ck_assert_int_eq(tile->native_vector_width_double > 0, products[product].has_double);
}

START_TEST(describes_devices_and_tiles)
{
    simulate(_i);
    rig_load("level_zero");
    check_tree();
    check_properties(rig.devices[4]->properties, _i);
    ck_assert_int_eq(rig.devices[0]->uses_host_memory, products[_i].integrated);
}
END_TEST

START_TEST(prefers_readings_to_defaults)
{
    simulate(PVC);
    spy.has_newer_properties = true;
    rig_load("level_zero");
    const Xpud__DeviceProperties *properties = rig.devices[0]->properties;
    ck_assert_str_eq(rig.devices[0]->pci_address, "0000:3b:00.1");
    ck_assert_str_eq(properties->version, "12.55.8");
    ck_assert_uint_eq(properties->global_mem_cache_line_size, 256);
    ck_assert_uint_eq(properties->preferred_vector_width_short, 8);
    ck_assert_uint_eq(properties->native_vector_width_half, 16);
    ck_assert(!rig_is_default(properties, "global_mem_cache_line_size"));
    ck_assert(!rig_is_default(properties, "native_vector_width_half"));
    ck_assert(rig_is_default(properties, "native_vector_width_double"));
}
END_TEST

START_TEST(separates_repeated_uuids)
{
    simulate(ACM_G10);
    spy.repeats_uuids = true;
    rig_load("level_zero");
    check_tree();
    rig_open(DEVICE_COUNT - 1);
}
END_TEST

START_TEST(lists_every_driver)
{
    char both[PATH_MAX + sizeof INTEL_DRIVER];
    snprintf(both, sizeof both, "%s,%s", INTEL_DRIVER,
             test_build_path("lib/xpud/libze_xpud_cpu.so").text);
    simulate(ACM_G10);
    rig_set("ZE_ENABLE_ALT_DRIVERS", both);
    spy.init_drivers = SPY_INIT_DRIVERS_REFUSED;
    rig_load("level_zero");
    size_t cpus = 0;
    for (size_t i = 0; i < rig.device_count; i++)
        cpus += strcmp(rig.devices[i]->properties->device_type, "cpu") == 0;
    ck_assert_uint_eq(rig.device_count, DEVICE_COUNT + 1);
    ck_assert_uint_eq(cpus, 1);
}
END_TEST

START_TEST(allocates_and_imports)
{
    struct failure failure;
    start(_i, 3);
    spy.resident_bytes = 0;
    ck_assert(!rig_import(4 * MIB)->copies_only);
    struct backend_memory *memory = rig_create(2 * MIB);
    ck_assert_uint_ge(spy.resident_bytes, 6 * MIB);
    assert_succeeds(rig.backend->memory_zero(rig.device, memory, &failure));
    ck_assert_uint_eq(spy.filled_bytes, spy.resident_bytes - 4 * MIB);

    struct backend_memory huge = {.size = 1024 * GIB};
    int fd;
    assert_fails(rig.backend->memory_create(rig.device, &huge, &fd, &failure), OUT_OF_MEMORY,
                 "1.00 TiB of device memory");
}
END_TEST

/* This driver ignores the alignment that it is asked for. The rig checks each address. */
START_TEST(aligns_every_slab_to_2_mib)
{
    start(_i, 1);
    for (uint64_t units = 1; units <= 6; units++)
        rig_create(units * SLAB_UNIT_BYTES);
}
END_TEST

/* The spy fails this test if the driver's own fill or copy is used in such an allocation. */
START_TEST(fills_copies_and_zeroes_past_4_gib_with_its_own_kernels)
{
    struct failure failure;
    spy.lacks_copy_engine = _i;
    spy.ignores_event_reuse = true;
    start(ACM_G10, 1);
    struct backend_memory *memory = rig_create(4 * GIB + 4 * MIB);
    ck_assert_uint_gt(memory->size, rig.opened->properties->max_mem_alloc_size);
    assert_contains(spy.build_flags, "-ze-opt-greater-than-4GB-buffer-required");
    assert_succeeds(rig.backend->memory_zero(rig.device, memory, &failure));
    ck_assert_uint_eq(spy.launches, spy.lacks_copy_engine ? 3 : 0);
    ck_assert_uint_ge(spy.filled_bytes, spy.lacks_copy_engine ? 0 : memory->size);

    uint64_t far = memory->address + 4 * GIB + MIB;
    Xpud__Region rows = {.rows = 3, .slices = 2, .source_row_pitch = 7, .source_slice_pitch = 50};
    Xpud__Copy box = {.destination = memory->address, .source = far, .size = 5, .region = &rows};
    spy.launches = 0;
    rig_fill(memory->address, memory->size, "abcd", 4);
    rig_copy(far, rig_import(2 * MIB)->address, MIB);
    rig_submit(&(struct backend_job){JOB_KIND_COPY, .copy = &box}, 1, XPUD__TIMING__TIMING_JOBS);
    for (int i = 0; i < 3; i++)
        rig_finish();
    ck_assert_uint_eq(spy.launches, 3);
}
END_TEST

START_TEST(builds_its_own_kernels_for_tiger_lake_too)
{
    start(TGLLP, 1);
    rig_fill(rig_import(4 * GIB)->address + 3 * GIB, MIB, "x", 1);
    rig_finish();
    ck_assert_uint_eq(spy.launches, 1);
}
END_TEST

START_TEST(leaves_a_large_fill_to_the_driver_in_pieces_on_max)
{
    start(PVC, 1);
    struct backend_memory *memory = rig_import(4 * GIB + 2 * MIB);
    rig_fill(memory->address, memory->size, "abcd", 4);
    rig_finish();
    ck_assert_uint_eq(spy.filled_bytes, memory->size);
    ck_assert_uint_lt(spy.largest_fill_bytes, 4 * GIB);
}
END_TEST

/* Each import is at an address of its own, which the rig checks. */
START_TEST(turns_off_the_pool_and_the_cache_whatever_the_environment_says)
{
    spy.pools_host_memory = true;
    spy.caches_host_memory = true;
    rig_set("EnableHostUsmAllocationPool", "2");
    rig_set("NEO_EnableHostUsmAllocationPool", "2");
    rig_set("NEO_L0_ExperimentalEnableHostAllocationCache", "2");
    start(TGLLP, 0);
    ck_assert(rig.opened->uses_host_memory);
    ck_assert(!rig_import(2 * MIB)->copies_only);
}
END_TEST

START_TEST(a_probe_that_fails_is_named_and_never_settles_for_copies_only)
{
    struct failure failure;
    simulate(ACM_G10);
    rig_load("level_zero");
    const uint8_t *uuid = rig.devices[0]->uuid.data;
    spy.ignores_environment = true;
    spy.pools_host_memory = _i == 0;
    spy.caches_host_memory = _i == 1;
    spy.is_out_of_host_memory = _i == 2;
    if (spy.is_out_of_host_memory)
        assert_fails(rig.backend->device_open(uuid, &failure), OUT_OF_MEMORY, "cannot pin it");
    else
        assert_fails(rig.backend->device_open(uuid, &failure), SYSTEM, "its pool or its cache");
}
END_TEST

/* 22.43 prints only for a command queue, and only when that is synchronized. */
START_TEST(a_kernel_that_prints_goes_through_a_command_queue)
{
    struct failure failure;
    start(ACM_G10, 1);
    rig_load_module();
    struct launch_plan plan = rig_plan(NULL, 0);
    struct backend_job job = {JOB_KIND_KERNEL, true, .launch = {rig.module, KERNEL_EMPTY, &plan}};
    spy.ignores_event_reuse = true;
    spy.lacks_regular_lists = true;
    assert_fails(rig.backend->submit(rig.queue, &job, 1, _i, &failure), OUT_OF_MEMORY,
                 "cannot create a command list");
    spy.lacks_regular_lists = false;
    rig_submit(&job, 1, _i);
    rig_finish();
    rig.backend->queue_flush_output(rig.queue);
    ck_assert_uint_eq(spy.executions, 1);
    ck_assert_uint_eq(spy.queue_synchronizations, 1);
}
END_TEST

/* The address is checked, because a driver that ignores the flag still reports success. */
START_TEST(falls_back_to_copies_only)
{
    struct failure failure;
    spy.driver_version = 0x01030000 + 22549; /* 22.09 */
    spy.lacks_host_flag = true;
    spy.lacks_extension_functions = _i;
    start(TGLLP, 0);
    struct backend_memory *host = rig_import(2 * MIB);
    struct backend_memory *device = rig_create(2 * MIB);
    ck_assert(host->copies_only && !rig.opened->uses_host_memory);
    rig_copy(device->address, host->address, 4096);
    rig_fill(host->address, 4096, "x", 1);
    rig_finish();
    rig_finish();

    int fd;
    struct backend_memory large = {.size = 4 * GIB};
    assert_fails(rig.backend->memory_create(rig.device, &large, &fd, &failure), LIMIT, "4094 MiB");
    assert_fails(rig.backend->memory_import(rig.device, &large, &failure), LIMIT, "4094 MiB");
}
END_TEST

static void check_kernels(int product)
{
    const Xpud__Kernel *kernel = &rig.kernels[KERNEL_SAXPY];
    ck_assert_uint_eq(kernel->max_group_size, rig.opened->properties->max_work_group_size);
    ck_assert_uint_ge(kernel->group_size_multiple, products[product].simd_width);
    ck_assert_uint_ge(rig.kernels[KERNEL_THREE_LOCALS].local_bytes, 16 * sizeof(int));
    assert_contains(spy.build_flags, "-ze-opt-greater-than-4GB-buffer-required");
    ck_assert_uint_eq(spy.indirect_access, ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST |
                                               ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE |
                                               ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED);
}

static void submit_each_kind(uint64_t host, uint64_t device)
{
    uint64_t null = 0;
    struct launch_arg list_args[] = {rig_pointer(&device), rig_pointer(&null)};
    struct launch_plan list = rig_plan(list_args, LENGTH(list_args));
    struct launch_arg local_args[] = {rig_pointer(&device), rig_local(16), rig_local(64)};
    struct launch_plan locals = rig_plan(local_args, LENGTH(local_args));
    locals.group_size[0] = 16;
    locals.offset[0] = UINT32_MAX + 1ULL;
    struct failure failure;
    ck_assert(rig.kernels[KERNEL_THREE_LOCALS].takes_offset);
    assert_fails(rig_try_launch(KERNEL_THREE_LOCALS, &locals, &failure), UNSUPPORTED, "at most");
    locals.offset[0] = 48;

    uint64_t begun_ns = monotonic_ns();
    rig_copy(device, host, MIB);
    rig_launch(KERNEL_SUM_LIST, &list);
    rig_launch(KERNEL_THREE_LOCALS, &locals);
    rig_fill(device, MIB, "0123456789abcdefghijklmnopqrstuv", 32);
    rig_fill(device + 2, 4098, "ab", 2);
    rig_copy(host, device, MIB);
    /* With no hardware the driver's ticks are made up. None may count that cannot be true. */
    for (int i = 0; i < 6; i++) {
        struct backend_times times = rig_finish();
        ck_assert(!times.measured || times.duration_ns <= monotonic_ns() - begun_ns);
    }
}

/* Puts more batches and more replays in flight than there are regular lists for them. */
static void submit_batches_and_replays(uint64_t host, uint64_t device, Xpud__Priority priority)
{
    enum {
        ROUNDS = 5
    };
    struct launch_arg args[] = {rig_pointer(&device), rig_local(16), rig_local(64)};
    struct launch_plan plan = rig_plan(args, LENGTH(args));
    plan.group_size[0] = 16;
    Xpud__Copy copy = {.destination = host, .source = device, .size = 4096};
    Xpud__Region slices = {.rows = 3, .slices = 2, .source_row_pitch = 7, .source_slice_pitch = 50};
    Xpud__Region rows = {.rows = 3, .slices = 1, .destination_row_pitch = 7};
    Xpud__Copy box = {.destination = host, .source = device + 1, .size = 5, .region = &slices};
    Xpud__Copy plane = {.destination = device + 1, .source = host, .size = 5, .region = &rows};
    Xpud__Fill whole = {.destination = device, .size = 4096, .pattern = {4, (uint8_t *)"abcd"}};
    Xpud__Fill odd = {.destination = device + 2, .size = 2050, .pattern = {2, (uint8_t *)"ab"}};
    const struct backend_job jobs[] = {
        {.kind = JOB_KIND_KERNEL, .launch = {rig.module, KERNEL_THREE_LOCALS, &plan}},
        {.kind = JOB_KIND_FILL, .fill = &whole},
        {.kind = JOB_KIND_FILL, .fill = &odd},
        {.kind = JOB_KIND_COPY, .copy = &copy},
        {.kind = JOB_KIND_COPY, .copy = &box},
        {.kind = JOB_KIND_COPY, .copy = &plane},
    };
    rig_reopen_queue(priority);
    spy.executions = 0;
    spy.ignores_event_reuse = true;
    struct backend_recording *recording = rig_record(jobs, LENGTH(jobs));
    for (int i = 0; i < ROUNDS; i++) {
        rig_replay(recording, XPUD__TIMING__TIMING_JOBS);
        rig_submit(jobs, LENGTH(jobs), XPUD__TIMING__TIMING_BATCHES);
    }
    for (int i = 0; i < 2 * ROUNDS; i++)
        rig_finish();
    rig_replay(recording, XPUD__TIMING__TIMING_NONE);
    rig_submit(jobs, LENGTH(jobs), XPUD__TIMING__TIMING_NONE);
    rig.backend->recording_close(recording);
    rig_finish();
    rig_finish();
    ck_assert_uint_eq(spy.executions, 2ULL * ROUNDS);
    ck_assert_int_eq(spy.queue_priority, spy.list_priority);
}

static void launch_with_doubles(int product, uint64_t out)
{
    struct failure failure;
    static const uint8_t zeros[24];
    static const uint32_t sizes[] = {1, 2, 4, 8, 4, 8, 16, 24};
    struct launch_arg args[1 + LENGTH(sizes)] = {rig_pointer(&out)};
    for (size_t i = 0; i < LENGTH(sizes); i++)
        args[i + 1] = rig_value(zeros, sizes[i]);
    struct launch_plan plan = rig_plan(args, LENGTH(args));
    if (products[product].has_double) {
        rig_launch(KERNEL_ECHO_ARGUMENTS, &plan);
        rig_finish();
    } else {
        assert_fails(rig_try_launch(KERNEL_ECHO_ARGUMENTS, &plan, &failure), UNSUPPORTED,
                     "double precision");
    }
}

START_TEST(compiles_reloads_and_submits)
{
    rig_validate();
    simulate(_i);
    rig_load("level_zero");
    /* A whole device, and a tile of the other one. */
    static const size_t indices[] = {0, DEVICE_COUNT - 1};
    for (size_t i = 0; i < LENGTH(indices); i++) {
        rig_open(indices[i]);
        rig_load_module();
        check_kernels(_i);
        uint64_t device = rig_create(2 * MIB)->address;
        uint64_t host = rig_import(2 * MIB)->address;
        submit_each_kind(host, device);
        launch_with_doubles(_i, device);
        submit_batches_and_replays(
            host, device, i ? XPUD__PRIORITY__PRIORITY_HIGH : XPUD__PRIORITY__PRIORITY_LOW);
    }
}
END_TEST

START_TEST(compiles_the_bundled_kernels)
{
    struct failure failure;
    start(_i, 1);
    Xpud__CompiledModule *compiled = builtin_compile("level_zero", rig.opened);
    struct blob image = {compiled->image.data, compiled->image.len};
    rig.module = rig.backend->module_load(rig.device, &image, compiled->kernels,
                                          compiled->n_kernels, &failure);
    assert_succeeds(rig.module);
    ck_assert_uint_gt(compiled->n_kernels, 0);
    for (size_t i = 0; i < compiled->n_kernels; i++)
        ck_assert_uint_gt(compiled->kernels[i]->max_group_size, 0);
    message_free(compiled);
}
END_TEST

/* The spy fails this if an event is reset while a launch in flight still waits for it. */
START_TEST(keeps_a_full_queue_chained)
{
    start(ACM_G10, 1);
    rig_load_module();
    uint64_t host = rig_import(2 * MIB)->address;
    struct launch_arg arg = rig_pointer(&host);
    struct launch_plan plan = rig_plan(&arg, 1);
    const unsigned total = 3 * BACKEND_QUEUE_DEPTH;
    for (unsigned i = 0; i < total + BACKEND_QUEUE_DEPTH; i++) {
        if (i >= BACKEND_QUEUE_DEPTH)
            rig_finish();
        if (i < total)
            rig_launch(KERNEL_COORDINATES, &plan);
    }
    ck_assert_uint_eq(spy.launches_that_waited, total - 1);
}
END_TEST

START_TEST(lowers_no_priority_before_23_52)
{
    start(ACM_G10, 1);
    const char *build = strrchr(rig.opened->properties->driver_version, '.') + 1;
    bool is_old = strtol(build, NULL, 10) < 28202;
    rig_reopen_queue(XPUD__PRIORITY__PRIORITY_LOW);
    rig.backend->recording_close(rig_record(NULL, 0));
    ck_assert_int_eq(spy.queue_priority, is_old ? ZE_COMMAND_QUEUE_PRIORITY_NORMAL
                                                : ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW);
}
END_TEST

START_TEST(refuses_bad_modules_and_pointers)
{
    struct failure failure;
    start(ACM_G10, 1);
    struct blob junk = {(uint8_t *)"no device runs this, whatever its kind", 38};
    assert_fails(rig_try_module(&junk, &failure), BAD_MODULE, "cannot load the module");

    const char source[] =
        "int absent(void); kernel void call(global int *out) { *out = absent(); }";
    struct blob spirv = rig_spirv(test_write_text("call.cl", source).text);
    struct blob image;
    char *log;
    ck_assert(!rig.backend->compile(rig.opened->uuid.data, &spirv, &image, &log, &failure));
    ck_assert_str_eq(code_name(failure.code), "build_failed");
    assert_contains(log ? log : "", "absent");
    free(log);
    blob_fini(&spirv);

    rig_load_module();
    uint64_t stray = 4096;
    struct launch_arg arg = rig_pointer(&stray);
    struct launch_plan plan = rig_plan(&arg, 1);
    assert_fails(rig_try_launch(KERNEL_HOLD, &plan, &failure), BAD_POINTER, "argument 1");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("level_zero on Intel's driver");
    if (!rig_has_intels_driver()) {
        test_skip("Intel's driver without a GPU", INTEL_DRIVER " (intel-opencl-icd) is missing");
        return suite;
    }
    TCase *tcase = rig_case(suite, "no hardware");
    tcase_add_loop_test(tcase, describes_devices_and_tiles, 0, PRODUCT_COUNT);
    tcase_add_test(tcase, prefers_readings_to_defaults);
    tcase_add_test(tcase, separates_repeated_uuids);
    tcase_add_test(tcase, lists_every_driver);
    tcase_add_loop_test(tcase, allocates_and_imports, 0, PRODUCT_COUNT);
    tcase_add_loop_test(tcase, aligns_every_slab_to_2_mib, 0, PRODUCT_COUNT);
    tcase_add_loop_test(tcase, fills_copies_and_zeroes_past_4_gib_with_its_own_kernels, 0, 2);
    tcase_add_test(tcase, builds_its_own_kernels_for_tiger_lake_too);
    tcase_add_test(tcase, leaves_a_large_fill_to_the_driver_in_pieces_on_max);
    tcase_add_test(tcase, turns_off_the_pool_and_the_cache_whatever_the_environment_says);
    tcase_add_loop_test(tcase, a_probe_that_fails_is_named_and_never_settles_for_copies_only, 0, 3);
    tcase_add_loop_test(tcase, a_kernel_that_prints_goes_through_a_command_queue, 0, 3);
    tcase_add_loop_test(tcase, falls_back_to_copies_only, 0, 2);
    tcase_add_loop_test(tcase, compiles_reloads_and_submits, 0, PRODUCT_COUNT);
    tcase_add_loop_test(tcase, compiles_the_bundled_kernels, 0, PRODUCT_COUNT);
    tcase_add_test(tcase, keeps_a_full_queue_chained);
    tcase_add_test(tcase, lowers_no_priority_before_23_52);
    tcase_add_test(tcase, refuses_bad_modules_and_pointers);
    return suite;
}
