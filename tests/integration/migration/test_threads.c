/* Touches while kernels run, and while other threads launch, move and free. */
#include <pthread.h>
#include <stdatomic.h>

#include "tests/integration/migration/program.h"

#define THREADS 3

static atomic_int running;

static pthread_t start_thread(void *(*run)(void *), void *data)
{
    pthread_t thread;
    running++;
    ck_assert_int_eq(pthread_create(&thread, NULL, run, data), 0);
    return thread;
}

/* Allocates the argument of the kernel `hold`. */
static uint32_t *flags_new(void)
{
    uint32_t *flags = level_zero_alloc(&ze, ZE_MEMORY_TYPE_HOST, 2 * sizeof *flags);
    flags[0] = flags[1] = 0;
    return flags;
}

/* Starts a kernel that runs until the host sets the word that this returns. */
static volatile uint32_t *start_waiting_kernel(void)
{
    uint32_t *flags = flags_new();
    volatile uint32_t *seen = flags;
    launch(&main_queue, "hold", 1, (struct kernel_argument[]){{sizeof flags, &flags}, {0}}, NULL);
    wait_until(seen[1] == 1);
    return seen;
}

START_TEST(a_touch_does_not_wait_for_a_kernel_on_other_memory)
{
    uint32_t *words = block_new_on_device(BLOCK_BYTES);
    uint32_t *others = block_new(BLOCK_BYTES);
    volatile uint32_t *release = start_waiting_kernel();
    launch_increment(&main_queue, others, BLOCK_BYTES, NULL);
    ck_assert(!is_on_host(words));
    for (size_t i = 0; i < BLOCK_WORDS; i++)
        words[i] += 10;
    *release = 1;
    launch_increment(&main_queue, words, BLOCK_BYTES, NULL);
    queue_wait(&main_queue);
    assert_counts(words, BLOCK_BYTES, 12);
    assert_counts(others, BLOCK_BYTES, 1);
}
END_TEST

static void *write_first_word(void *words)
{
    *(volatile uint32_t *)words = 100;
    running--;
    return NULL;
}

/* Each of these starts a waiting kernel, and behind it one that adds 1 to the word. */
static volatile uint32_t *increment_by_pointer(uint32_t *word)
{
    volatile uint32_t *release = start_waiting_kernel();
    launch_increment(&main_queue, word, sizeof *word, NULL);
    return release;
}

static volatile uint32_t *increment_by_struct(uint32_t *word)
{
    const struct {
        uint32_t amount;
        uint32_t *word;
    } captures = {1, word};
    /* On an NVIDIA GPU, making a kernel's code would wait for the running one. */
    assert_ze(zeKernelDestroy(kernel_with("add_captured", (struct kernel_argument[]){{0}})));
    volatile uint32_t *release = start_waiting_kernel();
    launch(&main_queue, "add_captured", 1,
           (struct kernel_argument[]){{sizeof captures, &captures}, {0}}, NULL);
    return release;
}

static volatile uint32_t *increment_in_one_indirect_launch(uint32_t *word)
{
    static const uint32_t count = 2;
    static const ze_group_count_t groups[] = {{1, 1, 1}, {1, 1, 1}};
    uint32_t *flags = flags_new();
    volatile uint32_t *seen = flags;
    ze_kernel_handle_t kernels[] = {
        kernel_with("hold", (struct kernel_argument[]){{sizeof flags, &flags}, {0}}),
        kernel_with("increment", (struct kernel_argument[]){{sizeof word, &word}, {0}})};
    assert_ze(zeCommandListAppendLaunchMultipleKernelsIndirect(main_queue.list, count, kernels,
                                                               &count, groups, NULL, 0, NULL));
    for (size_t i = 0; i < count; i++)
        assert_ze(zeKernelDestroy(kernels[i]));
    wait_until(seen[1] == 1);
    return seen;
}

static volatile uint32_t *(*const ways_to_increment[])(uint32_t *word) = {
    increment_by_pointer, increment_by_struct, increment_in_one_indirect_launch};

/* The host and a kernel write neighbouring words, and a touch of another block is not held up. */
START_TEST(a_touch_waits_for_a_kernel_that_was_given_the_block)
{
    uint32_t *words = block_new_on_device(BLOCK_BYTES);
    uint32_t *others = block_new_on_device(BLOCK_BYTES);
    volatile uint32_t *release = ways_to_increment[_i](words + 1);
    pthread_t thread = start_thread(write_first_word, words);
    assert_counts(others, BLOCK_BYTES, 1);
    ck_assert_int_eq(running, 1);
    *release = 1;
    pthread_join(thread, NULL);
    queue_wait(&main_queue);
    ck_assert_uint_eq(words[0], 100);
    ck_assert_uint_eq(words[1], 3);
}
END_TEST

#define LAUNCHES 40
#define SWEEP_STRIDE 1024

static atomic_bool must_stop;
static atomic_uint sweeps;

static void *add_to_words(void *data)
{
    _Atomic uint32_t *words = data;
    for (; !must_stop; sweeps++) {
        for (size_t i = 0; i < MIB / 4; i += SWEEP_STRIDE)
            words[i]++;
    }
    return NULL;
}

START_TEST(no_write_is_lost_while_launches_take_the_block_away)
{
    uint32_t *words = block_new(MIB);
    uint32_t *others = block_new(MIB);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(add_to_words, words);
    for (int i = 0; i < LAUNCHES; i++) {
        unsigned before = sweeps;
        wait_until(sweeps != before);
        launch_increment(&main_queue, others, 256, NULL);
    }
    must_stop = true;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    queue_wait(&main_queue);
    for (size_t i = 0; i < MIB / 4; i += SWEEP_STRIDE)
        ck_assert_uint_eq(words[i], i + sweeps);
    assert_counts(others, 256, LAUNCHES);
}
END_TEST

static void *check_block(void *words)
{
    assert_counts(words, BLOCK_BYTES, 1);
    return NULL;
}

START_TEST(threads_that_read_together_see_no_half_move)
{
    uint32_t *words = block_new_on_device(BLOCK_BYTES);
    double before = copied_bytes(&shared_daemon);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(check_block, words);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    launch_increment(&main_queue, words, BLOCK_BYTES, NULL);
    queue_wait(&main_queue);
    ck_assert_double_eq(copied_bytes(&shared_daemon) - before, BLOCK_BYTES);
}
END_TEST

/* Each launch also moves the other threads' blocks, which they may be filling or freeing. */
static void *use_own_blocks(UNUSED void *data)
{
    struct program_queue queue;
    queue_open(&queue);
    for (int round = 0; round < 20; round++) {
        uint32_t *words = block_new(MIB);
        launch_increment(&queue, words, MIB, NULL);
        if (round % 4 > 0) {
            queue_wait(&queue);
            assert_counts(words, MIB, 1);
        }
        assert_ze(zeMemFree(ze.context, words));
    }
    assert_ze(LATER(zeCommandListHostSynchronize)(queue.list, UINT64_MAX));
    queue_close(&queue);
    return NULL;
}

START_TEST(threads_allocate_launch_and_free_on_their_own_queues)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(use_own_blocks, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("threads");
    TCase *tcase = program_case(suite, "threads");
    tcase_add_test(tcase, a_touch_does_not_wait_for_a_kernel_on_other_memory);
    tcase_add_loop_test(tcase, a_touch_waits_for_a_kernel_that_was_given_the_block, 0,
                        LENGTH(ways_to_increment));
    tcase_add_test(tcase, no_write_is_lost_while_launches_take_the_block_away);
    tcase_add_test(tcase, threads_that_read_together_see_no_half_move);
    tcase_add_test(tcase, threads_allocate_launch_and_free_on_their_own_queues);
    return suite;
}
