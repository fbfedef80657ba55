/* The version and target that inline PTX gets at its second try. This needs no GPU. */
#include "daemon/backend/cuda/newest_ptx.h"

#include "proto/base/util.h"
#include "tests/support/test.h"

#define REST ".address_size 64\n.entry k() {}"

static const struct {
    int cuda_version;
    unsigned capability;
    const char *ptx;
} drivers[] = {
    {11070, 86, "//\n.version 7.7\n.target sm_86\n" REST},
    {12050, 90, "//\n.version 8.5\n.target sm_90\n" REST},
    {12080, 120, "//\n.version 8.7\n.target sm_120\n" REST},
    {13000, 90, "//\n.version 9.0\n.target sm_90\n" REST},
};

START_TEST(suits_the_driver_and_the_gpu)
{
    struct failure failure;
    struct blob copy;
    assert_succeeds(newest_ptx_copy(span_of_text("//\n.version 6.3\n.target sm_70\n" REST),
                                    drivers[_i].cuda_version, drivers[_i].capability, &copy,
                                    &failure));
    ck_assert_str_eq((const char *)copy.data, drivers[_i].ptx);
    blob_fini(&copy);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("newest_ptx");
    tcase_add_loop_test(test_case(suite, "newest_ptx"), suits_the_driver_and_the_gpu, 0,
                        LENGTH(drivers));
    return suite;
}
