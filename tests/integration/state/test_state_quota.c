/* Program-scope variables count toward their tenant's quota. */
#include "tests/integration/state/variables.h"

static const char *const too_large[] = {
    "global int a[32 << 20]; kernel void k(global int *o) { *o = ++a[*o]; }",
    "kernel void k(global int *o) { static global int a[32 << 20] = {1}; *o = ++a[*o]; }",
    "constant int a[32 << 20] = {1}; kernel void k(global int *o) { *o = a[*o]; }",
    "global const int a[32 << 20] = {0}; kernel void k(global int *o) { *o = a[*o]; }",
};

START_TEST(variables_over_the_quota_are_refused_by_name)
{
    xpud_module *module;
    start_with_quota();
    for (size_t i = 0; i < LENGTH(too_large); i++) {
        assert_status(try_load(&the, too_large[i], &module), XPUD_ERROR_LIMIT,
                      "program-scope variables take 128 MiB");
        assert_contains(xpud_last_error(), "memory = 16.0 MiB");
    }
    assert_status(
        try_load(&the, "global char a[5L << 30]; kernel void k(void) { a[1]++; }", &module),
        XPUD_ERROR_LIMIT, "the variable 'a' is larger than the limit");
    stop_server();
}
END_TEST

static const char ten_mib_source[] =
    "global int a[10 << 18]; kernel void k(global int *o) { *o = ++a[*o + 2000000]; }";

START_TEST(variables_are_charged_until_they_are_unloaded)
{
    start_with_quota();
    assert_charged_until_unloaded(ten_mib_source, 1);
    stop_server();
}
END_TEST

START_TEST(freed_memory_makes_room_for_variables)
{
    struct session other;
    start_with_quota();
    session_open(&other, &server);
    const struct session *freer = _i ? &other : &the;
    assert_ok(xpud_free(freer->context, session_alloc(freer, XPUD_MEMORY_DEVICE, 10 * MIB)));
    assert_counts_from(load(&the, ten_mib_source), 1);
    session_close(&other);
    stop_server();
}
END_TEST

/* The module is unloaded while a job runs, and its context makes no call after that job. */
START_TEST(unloaded_variables_make_room_for_the_next_load)
{
    struct session other;
    start_with_quota();
    session_open(&other, &server);
    const struct session *freer = _i ? &other : &the;
    xpud_module *module = load(freer, ten_mib_source);
    struct held_kernel hold = hold_start(freer, freer->queue);
    xpud_module_unload(module);
    hold_release(&hold);
    assert_counts_from(load(&the, ten_mib_source), 1);
    session_close(&other);
    stop_server();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("state_quota");
    if (!test_has_compiler()) {
        test_skip("the quota of program-scope variables", "clang is not installed");
        return suite;
    }
    TCase *tcase = test_case(suite, "quota");
    tcase_add_test(tcase, variables_over_the_quota_are_refused_by_name);
    tcase_add_test(tcase, variables_are_charged_until_they_are_unloaded);
    tcase_add_loop_test(tcase, freed_memory_makes_room_for_variables, 0, 2);
    tcase_add_loop_test(tcase, unloaded_variables_make_room_for_the_next_load, 0, 2);
    return suite;
}
