/* The variables of hand-written PTX, which are part of its code. */
#include <stdio.h>

#include "tests/integration/state/variables.h"

static const char counter_ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                                  ".global .u32 n = 40;\n"
                                  ".global .b8 room[%llu];\n"
                                  ".visible .entry k(.param .u64 o) {\n"
                                  "  .reg .u64 %%p; .reg .u32 %%v;\n"
                                  "  ld.param.u64 %%p, [o];\n"
                                  "  atom.global.add.u32 %%v, [n], 1;\n"
                                  "  add.u32 %%v, %%v, 1;\n"
                                  "  st.global.u32 [%%p], %%v;\n"
                                  "  ret; }\n";

static const char *ptx_with_room(uint64_t bytes)
{
    static char text[sizeof counter_ptx + 32];
    snprintf(text, sizeof text, counter_ptx, (unsigned long long)bytes);
    return text;
}

/* Whether the device loads PTX. If not, this reports the test as skipped. */
static bool device_takes_ptx(const char *test)
{
    xpud_module *module;
    xpud_status status = try_load(&the, ptx_with_room(1), &module);
    if (status == XPUD_ERROR_UNSUPPORTED)
        test_skip(test, "the device does not take PTX");
    else
        assert_ok(status);
    xpud_module_unload(module);
    return status == XPUD_OK;
}

START_TEST(the_variables_of_ptx_are_private_charged_and_never_reset)
{
    start_with_quota();
    if (device_takes_ptx("the variables of hand-written PTX")) {
        xpud_module *module = load(&the, ptx_with_room(1));
        ck_assert_int_eq(run(&the, module, "k"), 41);
        assert_counts_from(load(&the, ptx_with_room(1)), 41);
        ck_assert_int_eq(run(&the, module, "k"), 42);
        lose_worker(&server);
        assert_variables_lost(module);
        assert_status(try_load(&the, ptx_with_room(128 * MIB), &module), XPUD_ERROR_LIMIT,
                      "program-scope variables take 128 MiB");
        assert_charged_until_unloaded(ptx_with_room(10 * MIB - 8), 41);
    }
    stop_server();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("state_ptx");
    TCase *tcase = test_case(suite, "ptx");
    tcase_add_test(tcase, the_variables_of_ptx_are_private_charged_and_never_reset);
    return suite;
}
