/* libxpud refuses a mistake in the call that makes it, says why, and leaves the queue working. */
#include <stdio.h>
#include <string.h>

#include "tests/harness/session.h"

static void assert_queue_works(void)
{
    session_assert_marked(&the, session_make_marked(&the, 0xabcdef), 0xabcdef);
}

static xpud_status launch(const char *kernel, const xpud_range *range, const xpud_arg *args,
                          size_t count)
{
    return xpud_launch(the.queue, session_kernel(&the, kernel), range, args, count, NULL);
}

START_TEST(an_unknown_kernel_lists_those_that_exist)
{
    const xpud_kernel *kernel;
    assert_status(xpud_module_find_kernel(the.module, "saxby", &kernel), XPUD_ERROR_NOT_FOUND,
                  "no kernel 'saxby'");
    assert_contains(xpud_last_error(), "saxpy");
    assert_contains(xpud_last_error(), "group_sums");
    ck_assert_ptr_null(kernel);
    assert_status(xpud_module_get_kernel(the.module, 999, &kernel), XPUD_ERROR_NOT_FOUND, "999");
}
END_TEST

START_TEST(arguments_must_match_the_signature)
{
    const xpud_status invalid = XPUD_ERROR_INVALID_ARGUMENT;
    xpud_arg y = xpud_arg_pointer(session_alloc(&the, XPUD_MEMORY_DEVICE, 64));
    xpud_arg a = xpud_arg_f32(1);
    xpud_arg n = xpud_arg_u32(1);
    assert_status(launch("saxpy", RANGE(1), ARGS(y, y, a)), invalid, "takes 4 arguments");
    assert_status(launch("saxpy", RANGE(1), ARGS(y, y, a, n, n)), invalid, "but got 5");
    assert_status(launch("saxpy", RANGE(1), ARGS(y, a, a, n)), invalid,
                  "takes a pointer, but got a value");
    assert_status(launch("saxpy", RANGE(1), ARGS(y, y, n, n)), invalid, "argument 3 (float a)");
    assert_status(launch("saxpy", RANGE(1), ARGS(y, y, xpud_arg_f64(1), n)), invalid, "double");
    assert_status(launch("saxpy", RANGE(1), ARGS(y, y, a, xpud_arg_i32(-1))), invalid,
                  "does not fit");
    assert_status(launch("saxpy", RANGE(1), ARGS(y, y, a, xpud_arg_bytes("abc", 3))), invalid,
                  "takes 4 bytes, but got 3");
    assert_status(launch("saxpy", RANGE(1), ARGS(y, y, a, xpud_arg_scalar(99, "abcd"))), invalid,
                  "argument 4");
    assert_status(launch("group_sums", RANGE(1), ARGS(y, y, y)), invalid, "takes local memory");
    assert_ok(launch("saxpy", RANGE(1), ARGS(y, y, a, xpud_arg_i32(1))));
    assert_queue_works();
}
END_TEST

START_TEST(a_pointer_must_be_the_contexts_own)
{
    struct session neighbour;
    session_open(&neighbour, &shared_daemon);
    uint32_t *theirs = session_make_marked(&neighbour, 77);
    uint32_t *freed = session_alloc(&the, XPUD_MEMORY_DEVICE, 64);
    uint32_t on_stack = 0;
    assert_ok(xpud_free(the.context, freed));

    const xpud_status bad = XPUD_ERROR_BAD_POINTER;
    assert_status(launch("increment", RANGE(1), ARGS(xpud_arg_pointer(theirs))), bad,
                  "not this context's memory");
    assert_status(launch("increment", RANGE(1), ARGS(xpud_arg_pointer(&on_stack))), bad,
                  "not this context's memory");
    assert_status(launch("increment", RANGE(1), ARGS(xpud_arg_pointer(freed))), bad, "freed");
    assert_status(xpud_fill(the.queue, theirs, "", 1, 4, NULL), bad, "not this context's memory");
    assert_status(xpud_copy(the.queue, session_alloc(&the, XPUD_MEMORY_HOST, 4), theirs, 4, NULL),
                  bad, "source");
    assert_status(
        xpud_launch(the.queue, session_kernel(&neighbour, "empty"), RANGE(1), NULL, 0, NULL),
        XPUD_ERROR_INVALID_ARGUMENT, "another context");
    session_assert_marked(&neighbour, theirs, 77);
    session_close(&neighbour);
    assert_queue_works();
}
END_TEST

static const struct {
    const char *body;
    bool follows;
    long result; /* if it does not */
} uses_of_a_pointer[] = {
    {"*o = 7;", false, 7},
    {"*o = (p == o) + 2 * (p != 0);", false, 2},
    {"*o = (long)(p + 2);", false, 0x1010},
    {"for (global long *q = p; q < p + *o + 3; q++) o[1]++; *o = o[1];", false, 3},
    {"if (*o) *o = *p;", true, 0},
    {"*o = *(*o ? p : o + 1);", true, 0},
    {"*o = *(global long *)((long)p ^ *o);", true, 0},
    {"global long *volatile kept = p; *o = *kept;", true, 0},
    {"volatile union { long n; global long *p; } u = {(long)p}; *o = *u.p;", true, 0},
    {"*o = atom_inc(p);", true, 0},
    {"*o = get(p);", true, 0},
};

START_TEST(a_pointer_that_is_never_followed_may_stray)
{
    char source[512];
    /* With a second kernel, the code is made after the load. */
    snprintf(source, sizeof source,
             "__attribute__((noinline)) long get(global long *p) { return *p; }"
             "kernel void k(global long *o, global long *p) { %s } %s",
             uses_of_a_pointer[_i].body, _i % 2 ? "kernel void other(void) {}" : "");
    xpud_module *module;
    const xpud_kernel *kernel;
    assert_ok(xpud_module_load(the.context, NULL, source, strlen(source), NULL, &module));
    assert_ok(xpud_module_find_kernel(module, "k", &kernel));
    long *out = session_alloc(&the, XPUD_MEMORY_SHARED, 2 * sizeof *out);
    out[0] = out[1] = 0;
    xpud_status status =
        xpud_launch(the.queue, kernel, RANGE(1),
                    ARGS(xpud_arg_pointer(out), xpud_arg_pointer((void *)0x1000)), NULL);
    if (uses_of_a_pointer[_i].follows)
        assert_status(status, XPUD_ERROR_BAD_POINTER, "argument 2");
    else
        assert_ok(status);
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_int_eq(*out, uses_of_a_pointer[_i].result);
    xpud_module_unload(module);
}
END_TEST

START_TEST(a_transfer_must_stay_inside_its_block)
{
    char *small = session_alloc(&the, XPUD_MEMORY_DEVICE, 100);
    char *large = session_alloc(&the, XPUD_MEMORY_HOST, 1000);
    const xpud_status bad = XPUD_ERROR_BAD_POINTER;
    const xpud_status invalid = XPUD_ERROR_INVALID_ARGUMENT;
    assert_status(xpud_copy(the.queue, small, large, 101, NULL), bad,
                  "past the end of a block of 100 bytes");
    assert_status(xpud_copy(the.queue, large, small + 50, 51, NULL), bad, "at offset 50");
    assert_status(xpud_copy(the.queue, large, small, SIZE_MAX, NULL), bad, "past the end");
    assert_status(xpud_copy(the.queue, large, large + 10, 11, NULL), invalid, "overlap");
    assert_status(xpud_fill(the.queue, small, "", 1, 101, NULL), bad, "past the end");
    assert_status(xpud_fill(the.queue, small, "abc", 3, 99, NULL), invalid, "this one has 3");
    assert_status(xpud_fill(the.queue, small + 2, "abcd", 4, 8, NULL), invalid, "multiples");
    assert_ok(xpud_copy(the.queue, large, small + 50, 50, NULL));
    assert_queue_works();
}
END_TEST

START_TEST(an_impossible_work_group_is_refused)
{
    const xpud_status bad = XPUD_ERROR_BAD_GEOMETRY;
    xpud_arg out = xpud_arg_pointer(session_alloc(&the, XPUD_MEMORY_DEVICE, 256));
    xpud_arg local = xpud_arg_local(64);
    assert_status(launch("empty", &(xpud_range){1, {1 << 20}, {1 << 20}}, NULL, 0), bad,
                  "over its limit");
    assert_status(launch("empty", &(xpud_range){1, {64}, {100}}, NULL, 0), bad, "does not divide");
    assert_status(launch("empty", &(xpud_range){2, {4, 0}, {8, 8}}, NULL, 0), bad, "in y");
    assert_status(launch("empty", &(xpud_range){0, {0}, {8}}, NULL, 0), bad, "1 to 3 dimensions");
    assert_status(launch("empty", &(xpud_range){4, {0}, {8}}, NULL, 0), bad, "1 to 3 dimensions");
    assert_status(launch("empty", &(xpud_range){1, {1}, {1ULL << 50}}, NULL, 0), bad,
                  "device's limit");
    assert_status(launch("three_locals", &(xpud_range){1, {8}, {16}}, ARGS(out, local, local)), bad,
                  "requires a work-group of 16x1x1");
    assert_status(launch("group_sums", RANGE(1), ARGS(out, out, xpud_arg_local(1ULL << 33))), bad,
                  "local memory");
    assert_queue_works();
}
END_TEST

START_TEST(a_bad_module_is_named_for_what_it_is)
{
    xpud_module *module;
    const uint32_t cut_spirv[] = {0x07230203, 0x00010000, 0, 20, 0, 0x00050011};
    assert_status(
        xpud_module_load(the.context, "cut.spv", cut_spirv, sizeof cut_spirv, NULL, &module),
        XPUD_ERROR_BAD_MODULE, "SPIR-V");
    ck_assert_ptr_null(module);
    assert_status(xpud_module_load(the.context, NULL, "\0\1\2\3\xff", 5, NULL, &module),
                  XPUD_ERROR_BAD_MODULE, "");
    assert_status(xpud_module_load_file(the.context, "/no/such.cl", NULL, &module),
                  XPUD_ERROR_NOT_FOUND, "/no/such.cl");
    assert_queue_works();
}
END_TEST

START_TEST(options_for_a_bundle_draw_a_warning)
{
    xpud_module *module;
    assert_ok(
        xpud_module_load_file(the.context, test_build_path(BASIC_BUNDLE).text, "-DN=2", &module));
    assert_contains(xpud_module_get_info(module)->build_log, "the options have no effect");
    xpud_module_unload(module);
}
END_TEST

START_TEST(null_and_unknown_values_are_errors)
{
    const xpud_status invalid = XPUD_ERROR_INVALID_ARGUMENT;
    void *pointer;
    xpud_queue *queue;
    xpud_context *context;
    assert_status(xpud_alloc(NULL, XPUD_MEMORY_HOST, 1, &pointer), invalid, "xpud_alloc");
    assert_status(xpud_alloc(the.context, 9, 1, &pointer), invalid, "kind of memory");
    assert_status(xpud_event_wait((xpud_event){0}, 0), invalid, "not that of a submitted job");
    assert_status(xpud_event_wait((xpud_event){the.queue, 5}, 0), invalid, "no job 5");
    assert_status(xpud_queue_open(the.context, &(xpud_queue_options){0}, &queue), invalid,
                  "struct_size");
    assert_status(xpud_context_open(the.connection, 200, NULL, &context), XPUD_ERROR_NO_DEVICE,
                  "no device 200");

    struct {
        xpud_queue_options known;
        uint64_t from_a_later_release;
    } newer = {{.struct_size = sizeof newer}, 1};
    assert_status(xpud_queue_open(the.context, &newer.known, &queue), XPUD_ERROR_UNSUPPORTED,
                  "newer");
    newer.from_a_later_release = 0;
    assert_ok(xpud_queue_open(the.context, &newer.known, &queue));
    xpud_queue_close(queue);
}
END_TEST

START_TEST(with_no_daemon_the_error_says_how_to_start_one)
{
    xpud_connection *connection;
    struct path socket = test_scratch_path("nobody.sock");
    assert_status(xpud_connect(socket.text, &connection), XPUD_ERROR_NO_DAEMON, socket.text);
    assert_contains(xpud_last_error(), "start one with: xpud --socket");
    ck_assert_ptr_null(connection);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("refusals");
    TCase *tcase = session_case(suite, "refusals");
    tcase_add_test(tcase, an_unknown_kernel_lists_those_that_exist);
    tcase_add_test(tcase, arguments_must_match_the_signature);
    tcase_add_test(tcase, a_pointer_must_be_the_contexts_own);
    tcase_add_loop_test(tcase, a_pointer_that_is_never_followed_may_stray, 0,
                        LENGTH(uses_of_a_pointer));
    tcase_add_test(tcase, a_transfer_must_stay_inside_its_block);
    tcase_add_test(tcase, an_impossible_work_group_is_refused);
    tcase_add_test(tcase, a_bad_module_is_named_for_what_it_is);
    tcase_add_test(tcase, options_for_a_bundle_draw_a_warning);
    tcase_add_test(tcase, null_and_unknown_values_are_errors);
    tcase_add_test(tcase, with_no_daemon_the_error_says_how_to_start_one);
    return suite;
}
