/* Reading survives the failure of each allocation. A sanitized build finds what it would leak. */
#include "tests/unit/config/allocation.h"
#include "tests/unit/config/sample.h"

START_TEST(each_failed_allocation_is_reported)
{
    static const char text[] = "[access]\nusers = root, @root\nadministrators = 1\n"
                               "metrics = 2\n[daemon]\nenvironment = A, B*\n"
                               "[tenant a]\nusers = 1, @2\n[tenant b]\nusers = *\ndevices = cpu\n"
                               "[limits]\ndevices = 0, gpu\n";
    struct path path = test_write_text("xpud.conf", text);
    for (unsigned nth = 1;; nth++) {
        struct failure failure;
        allocations_until_failure = nth;
        struct config *config = config_read(path.text, &failure);
        bool one_failed = allocations_until_failure == 0;
        allocations_until_failure = 0;
        if (one_failed) {
            assert_fails(config, OUT_OF_MEMORY, "out of host memory");
            continue;
        }
        assert_succeeds(config);
        ck_assert_uint_gt(nth, 20);
        config_free(config);
        return;
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("allocation");
    tcase_add_test(test_case(suite, "allocation"), each_failed_allocation_is_reported);
    return suite;
}
