/* No driver's own buffer loses text that is within xpud's limit for a job. */
#include "tests/harness/session.h"

static xpud_queue *queue;
static xpud_module *module;

static const xpud_kernel *open_printing(const char *name)
{
    const xpud_kernel *kernel;
    struct path bundle = test_build_path("tests/kernels/printing.xpb");
    assert_ok(xpud_module_load_file(the.context, bundle.text, NULL, &module));
    assert_ok(xpud_module_find_kernel(module, name, &kernel));
    queue = session_open_queue_with(&the, (xpud_queue_options){.keep_output = 1});
    return kernel;
}

/* Waits for the queue's jobs, counts each byte that they printed, and closes it. */
static void count_printed(size_t counts[256])
{
    assert_ok(xpud_queue_wait(queue, XPUD_FOREVER));
    unsigned char text[4096];
    size_t size;
    do {
        assert_ok(xpud_queue_read_output(queue, (char *)text, sizeof text, &size));
        for (size_t i = 0; i < size; i++)
            counts[text[i]]++;
    } while (size > 0);
    xpud_queue_close(queue);
    xpud_module_unload(module);
}

START_TEST(many_launches_before_one_wait_keep_every_line)
{
    enum {
        LAUNCHES = 200,
        LINES = 640 /* 10 KiB */
    };
    const xpud_kernel *kernel = open_printing("roll_call");
    for (int i = 0; i < LAUNCHES; i++)
        assert_ok(xpud_launch(queue, kernel, RANGE(LINES), NULL, 0, NULL));
    size_t counts[256] = {0};
    count_printed(counts);
    ck_assert_uint_eq(counts['\n'], (size_t)LAUNCHES * LINES);
}
END_TEST

START_TEST(one_launch_can_print_its_whole_limit_a_byte_at_a_time)
{
    const xpud_kernel *kernel = open_printing("one_letter");
    assert_ok(xpud_launch(queue, kernel, RANGE(XPUD_OUTPUT_BYTES), NULL, 0, NULL));
    size_t counts[256] = {0};
    count_printed(counts);
    for (int letter = 'a'; letter < 'a' + 16; letter++)
        ck_assert_uint_eq(counts[letter], XPUD_OUTPUT_BYTES / 16);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("output volume");
    TCase *tests = session_case(suite, "volume");
    tcase_add_test(tests, many_launches_before_one_wait_keep_every_line);
    tcase_add_test(tests, one_launch_can_print_its_whole_limit_a_byte_at_a_time);
    return suite;
}
