/* Starting, describing and memory, on the CPU driver with the validation layer on. */
#include <pthread.h>

#include "daemon/backend/driver.h"
#include "tests/unit/level_zero/rig.h"

static void start(void)
{
    rig_validate();
    rig_load("cpu");
    rig_open(0);
}

START_TEST(starts_once)
{
    spy.init_drivers = _i;
    start();
    rig_open(0);
    ck_assert_uint_eq(spy.init_drivers_flags, INIT_DRIVERS_FLAG_GPU);
    ck_assert_uint_eq(spy.init_calls, _i == SPY_INIT_DRIVERS_WORKS ? 0 : 1);
}
END_TEST

START_TEST(says_that_there_is_no_device)
{
    struct failure failure;
    static const uint8_t uuid[UUID_BYTES];
    rig_set("ZE_ENABLE_ALT_DRIVERS", test_scratch_path("absent.so").text);
    const struct backend *backend =
        driver_load(driver_find("level_zero", &failure), NULL, &failure);
    assert_succeeds(backend);
    assert_fails(backend->list_devices(NULL, NULL, &failure), NO_DEVICE, "no Level Zero driver");
    assert_fails(backend->device_open(uuid, &failure), NO_DEVICE, "no Level Zero driver");
}
END_TEST

START_TEST(refuses_an_unknown_uuid)
{
    struct failure failure;
    static const uint8_t uuid[UUID_BYTES] = {0xab};
    rig_load("cpu");
    assert_fails(rig.backend->device_open(uuid, &failure), NO_DEVICE, "ab000000-");
}
END_TEST

START_TEST(marks_the_properties_that_are_defaults)
{
    rig_set("XPUD_CPU_TIMER_HZ", "12000000");
    start();
    const Xpud__DeviceProperties *properties = rig.opened->properties;
    ck_assert_str_eq(properties->device_type, "cpu");
    ck_assert_str_eq(properties->local_mem_type, "global");
    ck_assert_str_eq(rig.opened->pci_address, "");
    ck_assert_uint_eq(properties->profiling_timer_resolution, 83);
    ck_assert_uint_eq(properties->gpu_eu_count, 512);
    ck_assert_uint_eq(properties->gpu_hw_threads_per_eu, 8);
    ck_assert_uint_eq(properties->global_mem_cache_line_size, 64);
    ck_assert(rig_is_default(properties, "gpu_eu_count"));
    ck_assert(rig_is_default(properties, "global_mem_cache_line_size"));
    ck_assert(!rig_is_default(properties, "native_vector_width_int"));
    uint32_t lanes = __builtin_cpu_supports("avx2") ? 8 : 4;
    lanes = __builtin_cpu_supports("avx512bw") ? 16 : lanes;
    ck_assert_uint_eq(properties->native_vector_width_int, lanes);
    ck_assert_uint_eq(properties->preferred_vector_width_float, lanes);
    ck_assert_uint_eq(properties->preferred_vector_width_double, lanes / 2);
    ck_assert_uint_eq(properties->preferred_vector_width_char, 16);
    ck_assert_uint_eq(properties->n_sub_group_sizes, 3);
    ck_assert(!rig_is_default(properties, "max_compute_units"));
    ck_assert(!rig_is_default(properties, "profiling_timer_resolution"));
}
END_TEST

static const struct {
    const char *import;
    const char *discrete;
    bool validated;
    bool copies_only;
    bool uses_host_memory;
} ladder[] = {
    {"extension", "0", true, false, true},
    {"extension", "1", true, false, false},
    {"flag", "0", false, false, true},
    {"flag", "0", true, true, false}, /* the layer refuses the flag */
    {"none", "0", false, true, false},
};

START_TEST(imports_by_the_best_method)
{
    rig_set("XPUD_CPU_HOST_IMPORT", ladder[_i].import);
    rig_set("XPUD_CPU_DISCRETE", ladder[_i].discrete);
    if (ladder[_i].validated)
        rig_validate();
    rig_load("cpu");
    rig_open(0);
    struct backend_memory *host = rig_import(2 * MIB);
    ck_assert_int_eq(host->copies_only, ladder[_i].copies_only);
    ck_assert_int_eq(rig.opened->uses_host_memory, ladder[_i].uses_host_memory);

    uint64_t device = rig_create(2 * MIB)->address;
    rig_fill(host->address, MIB, "xpud", 4);
    rig_copy(device, host->address, MIB);
    rig_copy(host->address + MIB, device + 1, MIB - 1);
    for (int i = 0; i < 3; i++)
        rig_finish();
    ck_assert_mem_eq(address_to_pointer(host->address + 2 * MIB - 8), "pudxpud", 8);
}
END_TEST

START_TEST(gaps_in_unregistered_memory_go_row_by_row)
{
    rig_set("XPUD_CPU_HOST_IMPORT", "none");
    rig_load("cpu");
    rig_open(0);
    uint64_t host = rig_import(2 * MIB)->address;
    uint64_t device = rig_create(2 * MIB)->address;
    char *text = address_to_pointer(host);
    memcpy(text, "ab-cd-ef", sizeof "ab-cd-ef");

    Xpud__Region region = {
        .rows = 3, .slices = 1, .destination_row_pitch = 5, .source_row_pitch = 3};
    Xpud__Copy copy = {.destination = device, .source = host, .size = 2, .region = &region};
    const struct backend_job job = {.kind = JOB_KIND_COPY, .copy = &copy};
    rig_submit(&job, 1, XPUD__TIMING__TIMING_JOBS);
    rig_finish();
    ck_assert_uint_eq(spy.region_copies, 0);

    region = (Xpud__Region){.rows = 3, .slices = 1, .source_row_pitch = 5};
    copy = (Xpud__Copy){.destination = host, .source = device, .size = 2, .region = &region};
    rig_submit(&job, 1, XPUD__TIMING__TIMING_JOBS);
    rig_finish();
    ck_assert_uint_eq(spy.region_copies, 1);
    ck_assert_str_eq(text, "abcdefef");

    struct failure failure;
    region = (Xpud__Region){.rows = 16385, .slices = 1, .destination_row_pitch = 3};
    assert_fails(rig.backend->submit(rig.queue, &job, 1, XPUD__TIMING__TIMING_JOBS, &failure),
                 LIMIT, "16385 rows");
}
END_TEST

START_TEST(runs_out_of_memory_and_goes_on)
{
    struct failure failure;
    rig_set("XPUD_CPU_DISCRETE", "1");
    rig_set("XPUD_CPU_MEMORY_BYTES", "16777216");
    start();
    rig_create(10 * MIB);
    struct backend_memory memory = {.size = 8 * MIB};
    int fd;
    assert_fails(rig.backend->memory_create(rig.device, &memory, &fd, &failure), OUT_OF_MEMORY,
                 "8.00 MiB of device memory");
    rig_create(2 * MIB);
    assert_fails(rig.backend->memory_restore(rig.device, &memory, -1, &failure), MEMORY_LOST,
                 "ends with the process");
}
END_TEST

static void *zero(void *memory)
{
    struct failure failure;
    return rig.backend->memory_zero(rig.device, memory, &failure) ? memory : NULL;
}

START_TEST(zeroes_from_several_threads)
{
    rig_set("XPUD_CPU_DISCRETE", "1");
    start();
    uint64_t host = rig_import(2 * MIB)->address;
    struct backend_memory *slabs[4];
    pthread_t threads[LENGTH(slabs)];
    for (size_t i = 0; i < LENGTH(slabs); i++) {
        slabs[i] = rig_create(2 * MIB);
        rig_fill(slabs[i]->address, 2 * MIB, "x", 1);
        rig_finish();
    }
    for (size_t i = 0; i < LENGTH(slabs); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, zero, slabs[i]), 0);
    for (size_t i = 0; i < LENGTH(slabs); i++) {
        void *zeroed;
        pthread_join(threads[i], &zeroed);
        ck_assert_ptr_nonnull(zeroed);
        memset(address_to_pointer(host), 'x', 2 * MIB);
        rig_copy(host, slabs[i]->address, 2 * MIB);
        rig_finish();
        ck_assert_ptr_null(memchr(address_to_pointer(host), 'x', 2 * MIB));
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("level_zero devices");
    TCase *tcase = rig_case(suite, "cpu driver");
    tcase_add_loop_test(tcase, starts_once, SPY_INIT_DRIVERS_REFUSED, SPY_INIT_DRIVERS_WORKS + 1);
    tcase_add_test(tcase, says_that_there_is_no_device);
    tcase_add_test(tcase, refuses_an_unknown_uuid);
    tcase_add_test(tcase, marks_the_properties_that_are_defaults);
    tcase_add_loop_test(tcase, imports_by_the_best_method, 0, LENGTH(ladder));
    tcase_add_test(tcase, gaps_in_unregistered_memory_go_row_by_row);
    tcase_add_test(tcase, runs_out_of_memory_and_goes_on);
    tcase_add_test(tcase, zeroes_from_several_threads);
    return suite;
}
