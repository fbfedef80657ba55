/* A kernel sees the global offset and the dimensions of its own launch. */
#include "tests/harness/session.h"

#define FACTS 8
#define MOST_ITEMS 512

static const struct offset_case {
    xpud_range range;
    uint64_t offset[3];
} offset_cases[] = {
    {{1, {4}, {12}}, {0}},
    {{1, {4}, {12}}, {1000003}},
    {{2, {4, 1}, {12, 1}}, {0}},
    {{3, {4, 1, 1}, {12, 1, 1}}, {0, 0, 9}},
    {{3, {2, 3, 4}, {6, 9, 8}}, {7, 4000000000, 1}},
    {{3, {0}, {1, 1, 1}}, {0}},
};

/* What describe_range writes. */
struct range_description {
    uint64_t facts[FACTS];
    uint64_t ids[MOST_ITEMS][3];
};

static xpud_status describe(xpud_queue *queue, const struct offset_case *launch,
                            struct range_description *out)
{
    xpud_launch_options options = {.struct_size = sizeof options};
    memcpy(options.global_offset, launch->offset, sizeof launch->offset);
    out->facts[4] = 3;
    return xpud_launch_with(queue, session_kernel(&the, "describe_range"), &launch->range, &options,
                            ARGS(xpud_arg_pointer(out->facts), xpud_arg_pointer(out->ids)), NULL);
}

static void assert_described(const struct offset_case *launch, const struct range_description *out)
{
    const uint64_t *offset = launch->offset;
    const uint64_t facts[FACTS] = {
        launch->range.dimensions, offset[0], offset[1], offset[2], 1, 1, 1, 0};
    for (int i = 0; i < FACTS; i++)
        ck_assert_msg(out->facts[i] == facts[i], "fact %d is %lu, not %lu", i, out->facts[i],
                      facts[i]);
    uint64_t width = launch->range.global[0];
    uint64_t height = MAX(launch->range.global[1], 1);
    uint64_t wrong = 0;
    for (uint64_t i = 0; i < width * height * MAX(launch->range.global[2], 1); i++)
        wrong += out->ids[i][0] != offset[0] + i % width ||
                 out->ids[i][1] != offset[1] + i / width % height ||
                 out->ids[i][2] != offset[2] + i / width / height;
    ck_assert_uint_eq(wrong, 0);
}

/* A backlog goes through graphs and regular lists, which must not keep an earlier offset. */
START_TEST(each_launch_has_its_own_offset_and_dimensions)
{
    enum {
        LAUNCHES = 200
    };
    xpud_queue *queue =
        session_open_queue_with(&the, (xpud_queue_options){.profiling = (xpud_profiling)_i});
    struct range_description *out = session_alloc(&the, XPUD_MEMORY_SHARED, LAUNCHES * sizeof *out);
    struct held_kernel hold = hold_start(&the, queue);
    for (size_t i = 0; i < LAUNCHES; i++)
        assert_ok(describe(queue, &offset_cases[i % LENGTH(offset_cases)], &out[i]));
    hold_release(&hold);
    assert_ok(xpud_queue_wait(queue, XPUD_FOREVER));
    for (size_t i = 0; i < LAUNCHES; i++)
        assert_described(&offset_cases[i % LENGTH(offset_cases)], &out[i]);
    xpud_queue_close(queue);
}
END_TEST

START_TEST(a_recording_keeps_its_dimensions_and_takes_no_earlier_offset)
{
    const struct offset_case *recorded = &offset_cases[2];
    struct range_description *out = session_alloc(&the, XPUD_MEMORY_SHARED, 2 * sizeof *out);
    xpud_recording *recording;
    out[0].facts[4] = 3;
    assert_ok(xpud_recording_open(the.context, &recording));
    assert_ok(
        xpud_record_launch(recording, session_kernel(&the, "describe_range"), &recorded->range,
                           ARGS(xpud_arg_pointer(out->facts), xpud_arg_pointer(out->ids)), NULL));
    assert_ok(describe(the.queue, &offset_cases[1], &out[1]));
    assert_ok(xpud_replay(the.queue, recording, NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    assert_described(recorded, &out[0]);
    xpud_recording_close(recording);
}
END_TEST

START_TEST(an_offset_may_have_64_bits_but_not_wrap)
{
    struct offset_case launch = {{2, {0}, {8, 2}}, {1ULL << 40, UINT64_MAX - 1}};
    struct range_description *out = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *out);
    assert_status(describe(the.queue, &launch, out), XPUD_ERROR_BAD_GEOMETRY, "in y past 64 bits");
    launch.offset[1]--;
    assert_ok(describe(the.queue, &launch, out));
    xpud_status status = xpud_queue_wait(the.queue, XPUD_FOREVER);
    if (status == XPUD_OK || test_device_is_cpu())
        assert_described(&launch, out);
    else
        assert_status(status, XPUD_ERROR_UNSUPPORTED, "a global offset is at most");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("offsets");
    TCase *tcase = session_case(suite, "offsets");
    tcase_add_loop_test(tcase, each_launch_has_its_own_offset_and_dimensions, 0, 3);
    tcase_add_test(tcase, a_recording_keeps_its_dimensions_and_takes_no_earlier_offset);
    tcase_add_test(tcase, an_offset_may_have_64_bits_but_not_wrap);
    return suite;
}
