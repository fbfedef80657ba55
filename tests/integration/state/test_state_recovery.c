/* Program-scope variables outlive a worker, or else are reported as lost. */
#include <stdlib.h>

#include "tests/integration/state/variables.h"

START_TEST(variables_survive_the_loss_of_a_worker)
{
    server_start("");
    session_open(&the, &server);
    xpud_module *counter = load(&the, counter_source);
    xpud_module *pointers = load(&the, initial_source);
    ck_assert_int_eq(run(&the, counter, "k"), 1);
    run(&the, pointers, "change");
    lose_worker(&server);
    ck_assert_int_eq(run(&the, counter, "k"), 2);
    assert_initial_source_shows(pointers, true);

    /* A context that faults among others moves to a worker of its own. */
    struct session neighbour;
    session_open(&neighbour, &server);
    session_assert_faults(&the);
    ck_assert_int_eq(run(&the, counter, "k"), 3);
    assert_initial_source_shows(pointers, true);
    assert_counts_from(load(&the, counter_source), 1);
    xpud_module_unload(counter);
    xpud_module_unload(pointers);
    session_close(&neighbour);
    stop_server();
}
END_TEST

/* Such a driver has device memory that the worker cannot map, and that goes with its process. */
START_TEST(variables_that_a_driver_cannot_keep_are_never_reset)
{
    setenv("XPUD_CPU_DISCRETE", "1", 1);
    server_start("");
    session_open(&the, &server);
    xpud_module *module = load(&the, initial_source);
    assert_initial_source_shows(module, false);
    xpud_module_unload(module);
    module = load(&the, counter_source);
    ck_assert_int_eq(run(&the, module, "k"), 1);
    lose_worker(&server);
    assert_variables_lost(module);
    assert_counts_from(load(&the, counter_source), 1);
    stop_server();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("state_recovery");
    if (!test_has_compiler()) {
        test_skip("program-scope variables after a fault", "clang is not installed");
        return suite;
    }
    TCase *tcase = test_case(suite, "recovery");
    tcase_add_test(tcase, variables_survive_the_loss_of_a_worker);
    if (test_device_is_cpu())
        tcase_add_test(tcase, variables_that_a_driver_cannot_keep_are_never_reset);
    else
        test_skip("variables that a driver cannot keep", "only the CPU device can imitate that");
    return suite;
}
