/* Offsets that are refused and groups that are chosen, where no test device would. */
#include "proto/job/geometry.h"

#include "tests/support/test.h"

START_TEST(an_offset_needs_a_kernel_that_takes_one_and_a_value_for_each_dimension)
{
    const Xpud__DeviceProperties device = {.max_work_item_sizes = (uint32_t[]){64, 64, 64},
                                           .max_work_groups = (uint32_t[]){100, 100, 100}};
    Xpud__Kernel kernel = {.max_group_size = 64};
    uint64_t offset[] = {0, 0};
    Xpud__Launch launch = {
        .n_global = 2, .global = (uint64_t[]){8, 8}, .n_offset = 2, .offset = offset};
    struct launch_plan plan;
    struct failure failure;
    assert_succeeds(geometry_plan(&device, &kernel, &launch, &plan, &failure));
    offset[1] = 5;
    assert_fails(geometry_plan(&device, &kernel, &launch, &plan, &failure), UNSUPPORTED,
                 "cannot take a global offset");
    kernel.takes_offset = true;
    assert_succeeds(geometry_plan(&device, &kernel, &launch, &plan, &failure));
    ck_assert(plan.dimensions == 2 && plan.offset[1] == 5 && plan.offset[2] == 0);
    launch.n_offset = 1;
    assert_fails(geometry_plan(&device, &kernel, &launch, &plan, &failure), BAD_GEOMETRY,
                 "the offset has 1");
}
END_TEST

static uint32_t spread_items(const char *device_type, uint64_t width, uint64_t height)
{
    const Xpud__DeviceProperties device = {.device_type = (char *)device_type,
                                           .max_compute_units = 100,
                                           .max_work_item_sizes = (uint32_t[]){1024, 1024, 64}};
    const Xpud__Kernel kernel = {.max_group_size = 1024};
    const Xpud__Launch launch = {.n_global = 2, .global = (uint64_t[]){width, height}};
    uint32_t group[3];
    geometry_spread(&device, &kernel, &launch, group);
    return group[0] * group[1] * group[2];
}

START_TEST(a_small_range_is_spread_over_a_gpu)
{
    ck_assert_uint_eq(spread_items("gpu", 16, 16), 256);
    ck_assert_uint_eq(spread_items("gpu", 1080, 1), 30);
    ck_assert_uint_eq(spread_items("gpu", 1024, 8), 64);
    ck_assert_uint_eq(spread_items("gpu", 1024, 25), 256);
    ck_assert_uint_eq(spread_items("cpu", 1080, 1), 216);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("geometry");
    TCase *tcase = test_case(suite, "geometry");
    tcase_add_test(tcase, an_offset_needs_a_kernel_that_takes_one_and_a_value_for_each_dimension);
    tcase_add_test(tcase, a_small_range_is_spread_over_a_gpu);
    return suite;
}
