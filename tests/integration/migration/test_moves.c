/* What moves, and when: for kernels, copies, fills, prefetches, advice and waits. */
#include <stdlib.h>

#include "tests/integration/migration/program.h"

static double copied_before;

/* Returns the bytes that have been copied since the last call. */
static size_t newly_copied(void)
{
    double before = copied_before;
    copied_before = copied_bytes(&shared_daemon);
    return (size_t)(copied_before - before);
}

static void increment_and_wait(uint32_t *words, size_t size)
{
    launch_increment(&main_queue, words, size, NULL);
    queue_wait(&main_queue);
}

START_TEST(a_block_stays_on_the_device_until_it_is_touched)
{
    uint32_t *words = block_new(BLOCK_BYTES);
    newly_copied();
    for (int i = 0; i < 5; i++)
        increment_and_wait(words, BLOCK_BYTES);
    ck_assert_uint_eq(newly_copied(), BLOCK_BYTES);
    assert_counts(words, BLOCK_BYTES, 5);
    ck_assert_uint_eq(newly_copied(), BLOCK_BYTES);

    /* The host has only read it. */
    increment_and_wait(words, BLOCK_BYTES);
    ck_assert_uint_eq(newly_copied(), 0);
    assert_counts(words, BLOCK_BYTES, 6);
}
END_TEST

START_TEST(a_touch_moves_one_chunk)
{
    volatile uint32_t *words = block_new_on_device(BLOCK_BYTES);
    size_t middle = BLOCK_WORDS / 2;
    newly_copied();
    for (uint32_t round = 1; round <= 3; round++) {
        ck_assert_uint_eq(words[middle], middle + round);
        increment_and_wait((uint32_t *)words, BLOCK_BYTES);
        ck_assert_uint_eq(newly_copied(), CHUNK_BYTES);
    }
    words[middle] = 7;
    increment_and_wait((uint32_t *)words, BLOCK_BYTES);
    ck_assert_uint_eq(newly_copied(), 2 * CHUNK_BYTES);
    ck_assert_uint_eq(words[middle], 8);
    ck_assert_uint_eq(words[middle + 1], middle + 6);
}
END_TEST

START_TEST(small_blocks_stay_in_host_pages)
{
    size_t size = CHUNK_BYTES - 256;
    uint32_t *words = block_new(size);
    newly_copied();
    increment_and_wait(words, size);
    ck_assert(is_on_host(words));
    assert_counts(words, size, 1);
    ck_assert_uint_eq(newly_copied(), 0);
}
END_TEST

START_TEST(a_kernel_reaches_blocks_that_it_was_not_given)
{
    uint64_t *far = (uint64_t *)block_new_on_device(BLOCK_BYTES);
    uint64_t *near = level_zero_alloc(&ze, ZE_MEMORY_TYPE_SHARED, 32);
    uint64_t *sum = &near[2];
    near[0] = (uintptr_t)&far[100000];
    near[1] = 1;
    far[100000] = 0;
    far[100001] = 41;
    launch(&main_queue, "sum_list", 1,
           (struct kernel_argument[]){{sizeof sum, &sum}, {sizeof near, &near}, {0}}, NULL);
    queue_wait(&main_queue);
    ck_assert_uint_eq(*sum, 42);
}
END_TEST

static void copy(void *destination, const void *source, size_t size)
{
    assert_ze(
        zeCommandListAppendMemoryCopy(main_queue.list, destination, source, size, NULL, 0, NULL));
}

/* The model gets the same steps in plain memory. Nothing is aligned to a chunk or a page. */
START_TEST(random_steps_agree_with_plain_memory)
{
    enum {
        WORDS = (6 * CHUNK_BYTES + 1000) / 4,
        BYTES = 4 * WORDS
    };
    uint32_t *blocks[2] = {block_new(BYTES), block_new(BYTES)};
    uint32_t *models[2] = {malloc(BYTES), malloc(BYTES)};
    uint32_t *plain = malloc(BYTES);
    memcpy(models[0], blocks[0], BYTES);
    memcpy(models[1], blocks[1], BYTES);
    unsigned seed = 1;
    for (uint32_t step = 0; step < 300; step++) {
        int which = rand_r(&seed) % 2;
        size_t first = (size_t)rand_r(&seed) % WORDS;
        size_t count = 1 + (size_t)rand_r(&seed) % MIN(WORDS - first, step % 2 ? WORDS : 64);
        size_t size = 4 * count;
        uint32_t *words = blocks[which] + first;
        uint32_t *model = models[which] + first;
        switch (rand_r(&seed) % 8) {
        case 0:
            memset(words, (int)step, size);
            memset(model, (int)step, size);
            break;
        case 1:
            ck_assert_msg(memcmp(words, model, size) == 0, "step %u reads other bytes", step);
            break;
        case 2:
            launch_increment(&main_queue, words, size, NULL);
            for (size_t i = 0; i < count; i++)
                model[i]++;
            break;
        case 3:
            assert_ze(zeCommandListAppendMemoryFill(main_queue.list, words, &step, sizeof step,
                                                    size, NULL, 0, NULL));
            for (size_t i = 0; i < count; i++)
                model[i] = step;
            break;
        case 4:
            copy(words, blocks[!which], size);
            memcpy(model, models[!which], size);
            break;
        case 5:
            copy(words, models[!which], size);
            memcpy(model, models[!which], size);
            break;
        case 6:
            copy(plain, words, size);
            queue_wait(&main_queue);
            ck_assert_msg(memcmp(plain, model, size) == 0, "step %u copies other bytes", step);
            break;
        default:
            assert_ze(zeCommandListAppendMemoryPrefetch(main_queue.list, words, size));
        }
        queue_wait(&main_queue);
    }
    for (int i = 0; i < 2; i++) {
        ck_assert(memcmp(blocks[i], models[i], BYTES) == 0);
        free(models[i]);
    }
    free(plain);
}
END_TEST

START_TEST(a_region_moves_all_its_rows)
{
    uint32_t *from = block_new(BLOCK_BYTES);
    uint32_t *to = block_new(BLOCK_BYTES);
    const ze_copy_region_t source = {.originX = 4, .width = 4, .height = 4};
    const ze_copy_region_t destination = {.width = 4, .height = 4};
    assert_ze(zeCommandListAppendMemoryCopyRegion(main_queue.list, to, &destination, MIB, 0, from,
                                                  &source, MIB, 0, NULL, 0, NULL));
    queue_wait(&main_queue);
    for (size_t i = 0; i < BLOCK_WORDS; i += MIB / 4) {
        ck_assert_uint_eq(to[i], i + 1);
        ck_assert_uint_eq(to[i + 2], i + 2);
    }
}
END_TEST

START_TEST(a_timestamp_reaches_a_block_on_the_host)
{
    uint64_t *words = (uint64_t *)block_new(BLOCK_BYTES);
    words[0] = 0;
    words[1] = 5;
    assert_ze(zeCommandListAppendWriteGlobalTimestamp(main_queue.list, words, NULL, 0, NULL));
    queue_wait(&main_queue);
    ck_assert_uint_gt(words[0], 0);
    ck_assert_uint_eq(words[1], 5);
}
END_TEST

START_TEST(another_context_copies_from_and_to_a_block)
{
    uint32_t *words = block_new_on_device(BLOCK_BYTES);
    struct level_zero first = ze;
    struct program_queue other;
    level_zero_open(&ze, &shared_daemon);
    queue_open(&other);
    uint32_t *host = level_zero_alloc(&ze, ZE_MEMORY_TYPE_HOST, BLOCK_BYTES);
    assert_ze(zeCommandListAppendMemoryCopyFromContext(other.list, host, first.context, words,
                                                       BLOCK_BYTES, NULL, 0, NULL));
    queue_wait(&other);
    assert_counts(host, BLOCK_BYTES, 1);

    increment_and_wait(words, BLOCK_BYTES);
    assert_ze(zeCommandListAppendMemoryCopy(other.list, words, host, BLOCK_BYTES, NULL, 0, NULL));
    assert_ze(LATER(zeCommandListHostSynchronize)(other.list, UINT64_MAX));
    queue_close(&other);
    level_zero_close(&ze);
    ze = first;
    increment_and_wait(words, BLOCK_BYTES);
    assert_counts(words, BLOCK_BYTES, 2);
}
END_TEST

START_TEST(a_prefetch_moves_its_range_ahead_of_the_kernel)
{
    uint32_t *words = block_new(BLOCK_BYTES);
    newly_copied();
    assert_ze(zeCommandListAppendMemoryPrefetch(main_queue.list, words, MIB));
    queue_wait(&main_queue);
    ck_assert_uint_eq(newly_copied(), MIB);
    increment_and_wait(words, BLOCK_BYTES);
    ck_assert_uint_eq(newly_copied(), BLOCK_BYTES - MIB);
    assert_counts(words, BLOCK_BYTES, 1);
}
END_TEST

/* Returns how many chunks come back when the host reads the first three. */
static size_t chunks_with_advice(uint32_t *words, ze_memory_advice_t advice)
{
    assert_ze(zeCommandListAppendMemAdvise(main_queue.list, ze.device, words, BLOCK_BYTES, advice));
    increment_and_wait(words, BLOCK_BYTES);
    newly_copied();
    assert_counts(words, 3 * CHUNK_BYTES, words[0]);
    return newly_copied() / CHUNK_BYTES;
}

START_TEST(advice_sets_how_much_a_touch_brings)
{
    uint32_t *words = block_new(BLOCK_BYTES);
    ck_assert_uint_eq(chunks_with_advice(words, ZE_MEMORY_ADVICE_SET_PREFERRED_LOCATION), 3);
    ck_assert_uint_eq(chunks_with_advice(words, ZE_MEMORY_ADVICE_CLEAR_PREFERRED_LOCATION), 4);
    ck_assert_uint_eq(chunks_with_advice(words, ZE_MEMORY_ADVICE_SET_READ_MOSTLY), 16);
    ck_assert_uint_eq(chunks_with_advice(words, ZE_MEMORY_ADVICE_BIAS_CACHED), 16);
    ck_assert_uint_eq(chunks_with_advice(words, ZE_MEMORY_ADVICE_CLEAR_READ_MOSTLY), 4);
}
END_TEST

/* The wait is the kernel's own, an earlier command's, or a copy's. */
START_TEST(a_job_behind_an_event_gets_what_the_host_wrote_meanwhile)
{
    uint32_t *words = block_new_on_device(BLOCK_BYTES);
    uint32_t *result = _i == 2 ? block_new(BLOCK_BYTES) : words;
    ze_event_handle_t event = queue_new_event(&main_queue);
    if (_i == 1)
        assert_ze(zeCommandListAppendWaitOnEvents(main_queue.list, 1, &event));
    if (_i == 2)
        assert_ze(zeCommandListAppendMemoryCopy(main_queue.list, result, words, BLOCK_BYTES, NULL,
                                                1, &event));
    launch_increment(&main_queue, result, BLOCK_BYTES, _i == 0 ? event : NULL);
    for (size_t i = 0; i < BLOCK_WORDS; i++)
        words[i] += 10;
    assert_ze(zeEventHostSignal(event));
    queue_wait(&main_queue);
    assert_counts(result, BLOCK_BYTES, 12);
    assert_ze(zeEventDestroy(event));
}
END_TEST

START_TEST(a_kernel_behind_an_event_reaches_a_later_block)
{
    uint64_t *near = level_zero_alloc(&ze, ZE_MEMORY_TYPE_SHARED, 32);
    uint64_t *sum = &near[2];
    ze_event_handle_t event = queue_new_event(&main_queue);
    launch(&main_queue, "sum_list", 1,
           (struct kernel_argument[]){{sizeof sum, &sum}, {sizeof near, &near}, {0}}, event);
    uint64_t *far = level_zero_alloc(&ze, ZE_MEMORY_TYPE_SHARED, BLOCK_BYTES);
    near[0] = (uintptr_t)far;
    near[1] = 1;
    far[0] = 0;
    far[1] = 41;
    assert_ze(zeEventHostSignal(event));
    queue_wait(&main_queue);
    ck_assert_uint_eq(*sum, 42);
    assert_ze(zeEventDestroy(event));
    assert_counts(block_new_on_device(BLOCK_BYTES), BLOCK_BYTES, 1);
}
END_TEST

START_TEST(a_block_passes_between_queues)
{
    uint32_t *words = block_new(BLOCK_BYTES);
    struct program_queue other;
    queue_open(&other);
    ze_event_handle_t event = queue_new_event(&main_queue);
    launch_increment(&other, words, BLOCK_BYTES, event);
    launch_increment(&main_queue, words, BLOCK_BYTES, NULL);
    assert_ze(zeCommandListAppendSignalEvent(main_queue.list, event));
    assert_ze(LATER(zeCommandListHostSynchronize)(other.list, UINT64_MAX));
    queue_close(&other);
    assert_counts(words, BLOCK_BYTES, 2);
    assert_ze(zeEventDestroy(event));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("moves");
    TCase *tcase = program_case(suite, "moves");
    tcase_add_test(tcase, a_block_stays_on_the_device_until_it_is_touched);
    tcase_add_test(tcase, a_touch_moves_one_chunk);
    tcase_add_test(tcase, small_blocks_stay_in_host_pages);
    tcase_add_test(tcase, a_kernel_reaches_blocks_that_it_was_not_given);
    tcase_add_test(tcase, random_steps_agree_with_plain_memory);
    tcase_add_test(tcase, a_region_moves_all_its_rows);
    tcase_add_test(tcase, a_timestamp_reaches_a_block_on_the_host);
    tcase_add_test(tcase, another_context_copies_from_and_to_a_block);
    tcase_add_test(tcase, a_prefetch_moves_its_range_ahead_of_the_kernel);
    tcase_add_test(tcase, advice_sets_how_much_a_touch_brings);
    tcase_add_loop_test(tcase, a_job_behind_an_event_gets_what_the_host_wrote_meanwhile, 0, 3);
    tcase_add_test(tcase, a_kernel_behind_an_event_reaches_a_later_block);
    tcase_add_test(tcase, a_block_passes_between_queues);
    return suite;
}
