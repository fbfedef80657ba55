/* Private variables give right results in every group that is admitted, and the rest is refused. */
#include "tests/harness/session.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#define MIB (1U << 20)

/* The kernels of tests/kernels/private.cl, and the lengths of their arrays. */
static const struct summing {
    const char *name;
    uint32_t length;
} summings[] = {
    {"barrier_9216", 9216}, {"barrier_600", 600},    {"plain_9216", 9216},
    {"helper_9216", 9216},  {"by_value_2048", 2048}, {"with_local_9216", 9216},
};

static xpud_module *module;

static void unload_module(void)
{
    xpud_module_unload(module);
}

static const xpud_kernel *find(const char *name)
{
    const xpud_kernel *kernel;
    assert_ok(xpud_module_find_kernel(module, name, &kernel));
    return kernel;
}

static const xpud_kernel *find_summing(const struct session *session, const char *name)
{
    assert_ok(xpud_module_load_file(
        session->context, test_build_path("tests/kernels/private.xpb").text, NULL, &module));
    return find(name);
}

/* A `group` of 0 leaves the choice to xpud. */
static void assert_sums(const struct session *session, const xpud_kernel *kernel, uint32_t length,
                        uint32_t items, uint32_t group)
{
    uint32_t *out = session_alloc(session, XPUD_MEMORY_SHARED, items * sizeof *out);
    memset(out, 0, items * sizeof *out);
    const xpud_range range = {.dimensions = 1, .local = {group}, .global = {items}};
    assert_ok(xpud_launch(session->queue, kernel, &range,
                          ARGS(xpud_arg_pointer(out), xpud_arg_u32(1)), NULL));
    assert_ok(xpud_queue_wait(session->queue, XPUD_FOREVER));
    uint32_t of_indices = (uint32_t)((uint64_t)length * (length - 1) / 2);
    uint32_t id = 0;
    while (id < items && out[id] == id * length + of_indices)
        id++;
    ck_assert_msg(id == items, "work-item %u is wrong in groups of %u", id, group);
}

static void assert_refuses_group(const xpud_kernel *kernel, uint32_t group)
{
    const xpud_range range = {.dimensions = 1, .local = {group}, .global = {group}};
    assert_status(
        xpud_launch(the.queue, kernel, &range, ARGS(xpud_arg_pointer(NULL), xpud_arg_u32(1)), NULL),
        XPUD_ERROR_BAD_GEOMETRY, "work-items on this device");
}

START_TEST(sums_are_right_at_the_chosen_size_and_up_to_the_reported_one)
{
    const struct summing *summing = &summings[_i];
    const xpud_kernel *kernel = find_summing(&the, summing->name);
    const xpud_kernel_info *info = xpud_kernel_get_info(kernel);
    uint64_t array_bytes = summing->length * sizeof(uint32_t);
    ck_assert_uint_ge(info->private_bytes, array_bytes);
    ck_assert_uint_lt(info->private_bytes, 4 * array_bytes);

    assert_sums(&the, kernel, summing->length, 16384, 0);
    uint32_t largest = info->max_group_size;
    const uint32_t groups[] = {1, 7, largest / 2, largest - 1, largest};
    for (size_t i = 0; i < LENGTH(groups); i++)
        assert_sums(&the, kernel, summing->length, 4 * groups[i], groups[i]);
    assert_refuses_group(kernel, largest + 1);
}
END_TEST

START_TEST(a_required_group_that_fits_runs)
{
    const xpud_kernel *kernel = find_summing(&the, "required_9216");
    ck_assert_uint_ge(xpud_kernel_get_info(kernel)->max_group_size, 384);
    assert_sums(&the, kernel, 9216, 8 * 384, 0);
}
END_TEST

/* ---- The limits of the CPU device ---- */

static xpud_status load_summing(const char *attribute, uint64_t length)
{
    char source[1024];
    snprintf(source, sizeof source,
             "#define N %lluUL\n"
             "%s kernel void deep(global uint *out, uint step)\n"
             "{\n"
             "    uint array[N], sum = 0;\n"
             "    for (ulong i = 0; i < N; i++) array[i] = get_global_id(0) + i;\n"
             "    barrier(CLK_LOCAL_MEM_FENCE);\n"
             "    for (ulong i = 0; i < N; i++) sum += array[(i + step) %% N];\n"
             "    out[get_global_id(0)] = sum;\n"
             "}\n",
             (unsigned long long)length, attribute);
    return xpud_module_load(the.context, "deep.cl", source, strlen(source), NULL, &module);
}

static const struct {
    const char *attribute;
    uint32_t bytes;
    uint32_t largest_group;
} large_arrays[] = {
    {"", 16 * MIB, 2},
    {"", 63 * MIB, 1},
    {"__attribute__((reqd_work_group_size(3, 1, 1)))", 16 * MIB, 3},
};

START_TEST(an_array_of_many_megabytes_runs_in_small_groups)
{
    uint32_t length = large_arrays[_i].bytes / sizeof(uint32_t);
    uint32_t largest = large_arrays[_i].largest_group;
    assert_ok(load_summing(large_arrays[_i].attribute, length));
    const xpud_kernel *kernel = find("deep");
    ck_assert_uint_eq(xpud_kernel_get_info(kernel)->max_group_size, largest);
    assert_sums(&the, kernel, length, 6, 0);
    assert_sums(&the, kernel, length, 6, largest);
}
END_TEST

static const struct {
    const char *attribute;
    uint64_t length;
    const char *reason;
} refusals[] = {
    {"", 25 * MIB,
     "kernel deep: a work-item needs 100 MiB of private memory, and the CPU device's limit is "
     "64.0 MiB"},
    {"", (1ULL << 30) + 16, "kernel deep: a work-item needs 4.00 GiB"},
    {"__attribute__((reqd_work_group_size(16, 16, 1)))", MIB / 4,
     "kernel deep: it requires a work-group of 256 work-items with 1.00 MiB of private memory "
     "each, and the CPU device's limit is 64.0 MiB for a group"},
};

START_TEST(what_can_never_fit_is_refused_by_name)
{
    assert_status(load_summing(refusals[_i].attribute, refusals[_i].length),
                  XPUD_ERROR_BUILD_FAILED, refusals[_i].reason);
}
END_TEST

/* The helper knows no work-item's id and is called twice, so it keeps a frame of its own. */
START_TEST(the_array_of_a_helper_that_is_not_inlined_counts)
{
    static const char source[] =
        "uint helper(uint first, uint step)\n"
        "{\n"
        "    uint array[N], sum = 0;\n"
        "    for (uint i = 0; i < N; i++) array[i] = first + i;\n"
        "#pragma unroll\n"
        "    for (uint i = 0; i < 64; i++) sum += array[i * step];\n"
        "    for (uint i = 64; i < N; i++) sum += array[i * step];\n"
        "    return sum;\n"
        "}\n"
        "kernel void deep(global uint *out, uint step)\n"
        "{\n"
        "    out[get_global_id(0)] = helper(get_global_id(0), step) + helper(0, step - 1);\n"
        "}\n";
    assert_ok(
        xpud_module_load(the.context, "deep.cl", source, strlen(source), "-DN=4000000", &module));
    const xpud_kernel *kernel = find("deep");
    ck_assert_uint_ge(xpud_kernel_get_info(kernel)->private_bytes, 16000000);
    assert_sums(&the, kernel, 4000000, 8, 0);
    xpud_module *larger;
    assert_status(
        xpud_module_load(the.context, "deep.cl", source, strlen(source), "-DN=40000000", &larger),
        XPUD_ERROR_BUILD_FAILED, "kernel deep: a work-item needs 153 MiB");
}
END_TEST

/* Counts the mappings that allow nothing, and lie just below a smaller one of at least 64 MiB. */
static int count_guarded_stacks(int pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *maps = fopen(path, "re");
    ck_assert_ptr_nonnull(maps);
    int count = 0;
    uint64_t guard_start = 0;
    uint64_t guard_end = 0;
    for (char line[PATH_MAX + 128]; fgets(line, sizeof line, maps);) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        uint64_t end = strtoull(rest + 1, &rest, 16);
        count += start == guard_end && end - start >= 64ULL * MIB &&
                 end - start < guard_end - guard_start;
        if (strncmp(rest, " ---p", 5) == 0) {
            guard_start = start;
            guard_end = end;
        }
    }
    fclose(maps);
    return count;
}

START_TEST(stacks_and_guards_do_not_follow_the_daemons_stack_limit)
{
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_STACK, &limit), 0);
    limit.rlim_cur = _i == 0 ? MIB : limit.rlim_max;
    ck_assert_int_eq(setrlimit(RLIMIT_STACK, &limit), 0);
    struct daemon daemon;
    struct session session;
    daemon_init(&daemon, "limited");
    daemon_start(&daemon, NULL);
    session_open(&session, &daemon);

    const xpud_kernel *kernel = find_summing(&session, "barrier_9216");
    ck_assert_uint_eq(xpud_kernel_get_info(kernel)->max_group_size, 1024);
    assert_sums(&session, kernel, 9216, 4096, 1024);
    ck_assert_int_ge(count_guarded_stacks(daemon_worker_pid(&daemon)), 1);
    unload_module();
    session_close(&session);
    daemon_stop(&daemon);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("private");
    TCase *tcase = session_case(suite, "sums");
    tcase_add_checked_fixture(tcase, NULL, unload_module);
    tcase_add_loop_test(tcase, sums_are_right_at_the_chosen_size_and_up_to_the_reported_one, 0,
                        LENGTH(summings));
    tcase_add_test(tcase, a_required_group_that_fits_runs);
    if (!test_device_is_cpu()) {
        test_skip("limits", "they are the CPU device's");
        return suite;
    }
    tcase_add_loop_test(tcase, an_array_of_many_megabytes_runs_in_small_groups, 0,
                        LENGTH(large_arrays));
    tcase_add_loop_test(tcase, what_can_never_fit_is_refused_by_name, 0, LENGTH(refusals));
    tcase_add_test(tcase, the_array_of_a_helper_that_is_not_inlined_counts);
    tcase_add_loop_test(test_case(suite, "stacks"),
                        stacks_and_guards_do_not_follow_the_daemons_stack_limit, 0, 2);
    return suite;
}
