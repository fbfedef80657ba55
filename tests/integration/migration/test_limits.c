/* The tenant's quota, and the loss of a worker. */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>

#include "tests/harness/server.h"
#include "tests/integration/migration/program.h"

static void start(const char *config)
{
    setenv("XPUD_CPU_DISCRETE", "1", 1);
    server_start(config);
    program_open(&server);
}

static double used_bytes(const char *kind)
{
    return daemon_metric(&server, "xpud_memory_used_bytes", kind);
}

static void stop(void)
{
    program_close();
    wait_until(used_bytes("") == 0);
    server_stop();
}

START_TEST(a_block_whose_two_copies_pass_the_quota_stays_in_host_pages)
{
    start("[limits]\nmemory = 40M\n");
    uint32_t *moving = block_new_on_device(8 * MIB);
    ck_assert_double_eq(used_bytes("kind=\"device\""), 8 * MIB);

    uint32_t *staying = block_new(16 * MIB);
    launch_increment(&main_queue, staying, 16 * MIB, NULL);
    queue_wait(&main_queue);
    ck_assert(is_on_host(staying));
    assert_counts(staying, 16 * MIB, 1);
    assert_counts(moving, 8 * MIB, 1);

    /* Freeing gives back both copies. */
    assert_ze(zeMemFree(ze.context, moving));
    assert_ze(zeMemFree(ze.context, staying));
    assert_counts(block_new_on_device(18 * MIB), 18 * MIB, 1);
    stop();
}
END_TEST

static sigjmp_buf recovery;

static void recover(UNUSED int number)
{
    siglongjmp(recovery, 1);
}

static bool can_read(const volatile uint32_t *word)
{
    if (sigsetjmp(recovery, true) != 0)
        return false;
    (void)*word;
    return true;
}

/* The CPU device loses its device memory with its worker. NVIDIA's outlives it. */
START_TEST(a_lost_worker_leaves_no_stale_bytes)
{
    start("");
    uint32_t *words = block_new_on_device(BLOCK_BYTES);
    ck_assert_uint_eq(words[0], 1);
    ck_assert_int_eq(kill(daemon_worker_pid(&server), SIGKILL), 0);
    wait_until(daemon_metric(&server, "xpud_worker_restarts_total", "") == 1);

    signal(SIGSEGV, recover);
    assert_counts(words, CHUNK_BYTES, 1);
    if (test_device_is_cpu()) {
        ck_assert(!can_read(&words[BLOCK_WORDS - 1]));
        ck_assert(!can_read(&words[BLOCK_WORDS - 1]));
        ck_assert_int_eq(queue_try_wait(&main_queue), ZE_RESULT_ERROR_DEVICE_LOST);
    } else {
        assert_counts(words, BLOCK_BYTES, 1);
    }
    assert_ze(zeMemFree(ze.context, words));
    stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("limits");
    TCase *tcase = test_case(suite, "limits");
    tcase_add_test(tcase, a_block_whose_two_copies_pass_the_quota_stays_in_host_pages);
    tcase_add_test(tcase, a_lost_worker_leaves_no_stale_bytes);
    return suite;
}
