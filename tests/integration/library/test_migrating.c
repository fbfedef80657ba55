/* Blocks with a copy on each side, which the program moves itself. */
#include <stdlib.h>

#include "tests/harness/server.h"

#define WORDS 3000
#define BYTES (WORDS * sizeof(uint32_t))

static const xpud_alloc_options migrating = {sizeof migrating, .migrating = true};

static uint32_t *alloc_migrating(void)
{
    void *pointer;
    assert_ok(xpud_alloc_with(the.context, XPUD_MEMORY_SHARED, BYTES, &migrating, &pointer));
    return memset(pointer, 0, BYTES);
}

static void increment(uint32_t *words)
{
    assert_ok(xpud_launch(the.queue, session_kernel(&the, "increment"), RANGE(WORDS),
                          ARGS(xpud_arg_pointer(words)), NULL));
}

static void migrate(uint32_t *words, size_t size, xpud_direction direction)
{
    xpud_event event;
    assert_ok(xpud_migrate(the.queue, words, size, direction, &event));
    assert_ok(xpud_event_wait(event, XPUD_FOREVER));
}

START_TEST(the_same_calls_suit_any_device)
{
    uint32_t *words = alloc_migrating();
    words[WORDS - 1] = 41;
    migrate(words, BYTES, XPUD_TO_DEVICE);
    increment(words);
    migrate(words, BYTES, XPUD_TO_HOST);
    ck_assert_uint_eq(words[WORDS - 1], 42);

    xpud_pointer_info info = xpud_pointer_query(the.context, words + 5);
    ck_assert(info.kind == XPUD_MEMORY_SHARED && info.base == words && info.size == BYTES);
    ck_assert_int_eq(xpud_pointer_query(the.context, words + WORDS).kind, XPUD_MEMORY_UNKNOWN);
    ck_assert_int_eq(xpud_host_copy_address(the.context, words) != NULL,
                     xpud_context_device(the.context)->is_discrete);
}
END_TEST

START_TEST(each_side_sees_only_what_was_moved)
{
    ck_assert(xpud_context_device(the.context)->is_discrete);
    uint32_t *words = alloc_migrating();
    migrate(words, BYTES, XPUD_TO_DEVICE);
    words[1] = 100;
    increment(words);
    migrate(words + 1, 2 * sizeof *words, XPUD_TO_HOST);
    const uint32_t expected[] = {0, 1, 1, 0};
    ck_assert_mem_eq(words, expected, sizeof expected);
    ck_assert_mem_eq(xpud_host_copy_address(the.context, words + 1), expected + 1, 12);
}
END_TEST

static uint64_t count_blocks(xpud_memory_kind kind)
{
    xpud_pool_stats stats = {.struct_size = sizeof stats};
    assert_ok(xpud_pool_get_stats(the.context, kind, &stats));
    return stats.block_count;
}

START_TEST(a_free_during_a_move_frees_both_copies)
{
    uint32_t *words = alloc_migrating();
    ck_assert_uint_eq(count_blocks(XPUD_MEMORY_DEVICE) + count_blocks(XPUD_MEMORY_SHARED), 2);
    struct held_kernel hold = hold_start(&the, the.queue);
    assert_ok(xpud_migrate(the.queue, words, BYTES, XPUD_TO_HOST, NULL));
    assert_ok(xpud_free(the.context, words));
    ck_assert_uint_eq(count_blocks(XPUD_MEMORY_DEVICE), 0);
    ck_assert_uint_eq(count_blocks(XPUD_MEMORY_SHARED), 1); /* the held kernel's flags */

    uint32_t *later = alloc_migrating();
    later[0] = 7;
    hold_release(&hold);
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_uint_eq(later[0], 7);
}
END_TEST

struct last_read {
    const uint32_t *word;
    uint32_t value;
};

static xpud_status read_word(void *data, xpud_status status)
{
    struct last_read *read = data;
    read->value = *read->word;
    return status;
}

START_TEST(a_host_task_reads_a_block_that_was_freed_behind_it)
{
    uint32_t *words = alloc_migrating();
    struct last_read read = {.word = words};
    migrate(words, BYTES, XPUD_TO_DEVICE);
    struct held_kernel hold = hold_start(&the, the.queue);
    increment(words);
    assert_ok(xpud_migrate(the.queue, words, BYTES, XPUD_TO_HOST, NULL));
    assert_ok(xpud_host_task(the.queue, read_word, &read, NULL));
    assert_ok(xpud_free(the.context, words));
    hold_release(&hold);
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_uint_eq(read.value, 1);
}
END_TEST

START_TEST(mistakes_are_refused)
{
    void *pointer;
    assert_status(xpud_alloc_with(the.context, XPUD_MEMORY_DEVICE, BYTES, &migrating, &pointer),
                  XPUD_ERROR_INVALID_ARGUMENT, "only shared memory can migrate");
    uint32_t *words = alloc_migrating();
    assert_status(xpud_migrate(the.queue, words + 1, BYTES, XPUD_TO_HOST, NULL),
                  XPUD_ERROR_BAD_POINTER, "past the end");
    assert_status(xpud_migrate(the.queue, words, BYTES, 2, NULL), XPUD_ERROR_INVALID_ARGUMENT,
                  "no direction 2");
    assert_status(xpud_migrate(the.queue, session_alloc(&the, XPUD_MEMORY_DEVICE, BYTES), BYTES,
                               XPUD_TO_HOST, NULL),
                  XPUD_ERROR_BAD_POINTER, "only shared memory can migrate");
    assert_status(xpud_free(the.context, words + 1), XPUD_ERROR_BAD_POINTER, "into a block");
    assert_ok(xpud_free(the.context, words));
    assert_status(xpud_migrate(the.queue, words, BYTES, XPUD_TO_HOST, NULL), XPUD_ERROR_BAD_POINTER,
                  "freed");
}
END_TEST

static void start_discrete(void)
{
    setenv("XPUD_CPU_DISCRETE", "1", 1);
    server_start("");
    session_open(&the, &server);
}

static void stop(void)
{
    session_close(&the);
    server_stop();
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("migrating");
    TCase *tcase = session_case(suite, "as_it_is");
    tcase_add_test(tcase, the_same_calls_suit_any_device);

    tcase = test_case(suite, "discrete");
    tcase_add_checked_fixture(tcase, start_discrete, stop);
    tcase_add_test(tcase, the_same_calls_suit_any_device);
    tcase_add_test(tcase, each_side_sees_only_what_was_moved);
    tcase_add_test(tcase, a_free_during_a_move_frees_both_copies);
    tcase_add_test(tcase, a_host_task_reads_a_block_that_was_freed_behind_it);
    tcase_add_test(tcase, mistakes_are_refused);
    return suite;
}
