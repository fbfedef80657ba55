/* Named buffers. */
#include "tests/harness/session.h"

#include <signal.h>
#include <sys/wait.h>

static uint32_t *publish(const struct session *session, xpud_memory_kind kind, const char *name,
                         xpud_buffer_lifetime lifetime)
{
    const uint32_t mark = 42;
    void *pointer = session_alloc_publishable(session, kind, MARKED_BYTES);
    assert_ok(xpud_fill(session->queue, pointer, &mark, sizeof mark, MARKED_BYTES, NULL));
    assert_ok(xpud_queue_wait(session->queue, XPUD_FOREVER));
    assert_ok(xpud_buffer_publish(session->context, pointer, name, lifetime));
    return pointer;
}

static uint32_t *open_buffer(const struct session *session, const char *name)
{
    void *pointer;
    size_t size;
    assert_ok(xpud_buffer_open(session->context, name, &pointer, &size));
    if (size != MARKED_BYTES)
        ck_abort_msg("the buffer has %zu bytes", size);
    return pointer;
}

static void assert_no_buffer(const char *name)
{
    assert_status(xpud_buffer_open(the.context, name, &(void *){0}, NULL), XPUD_ERROR_NOT_FOUND,
                  name);
}

START_TEST(a_buffer_outlives_its_maker_and_its_worker_until_removed)
{
    const xpud_memory_kind kind = _i ? XPUD_MEMORY_SHARED : XPUD_MEMORY_DEVICE;
    int child = fork();
    if (child == 0) {
        struct session maker;
        session_open(&maker, &shared_daemon);
        publish(&maker, kind, "weights", XPUD_BUFFER_UNTIL_REMOVED);
        publish(&maker, kind, "scratch", XPUD_BUFFER_WITH_MAKER);
        raise(SIGKILL);
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
              WTERMSIG(status) == SIGKILL);
    wait_until(daemon_metric(&shared_daemon, "xpud_clients", "") == 1);
    kill(daemon_worker_pid(&shared_daemon), SIGKILL);
    assert_no_buffer("scratch");

    uint32_t *weights = open_buffer(&the, "weights");
    ck_assert_int_eq(xpud_pointer_query(the.context, weights + 5).kind, kind);
    assert_ok(xpud_buffer_remove(the.connection, "weights"));
    assert_no_buffer("weights");
    session_assert_marked(&the, weights, 42);
    assert_ok(xpud_free(the.context, weights));
    assert_ok(xpud_pool_trim(the.context));
    ck_assert_double_eq(daemon_metric(&shared_daemon, "xpud_memory_used_bytes", ""), 0);
}
END_TEST

START_TEST(openers_share_the_memory_itself)
{
    struct session other;
    session_open(&other, &shared_daemon);
    uint32_t *made = publish(&the, XPUD_MEMORY_DEVICE, "counts", XPUD_BUFFER_WITH_MAKER);
    ck_assert_ptr_eq(open_buffer(&other, "counts"), made);
    ck_assert_ptr_eq(open_buffer(&other, "counts"), made);
    assert_ok(xpud_launch(other.queue, session_kernel(&other, "increment"), RANGE(MARKED_BYTES / 4),
                          ARGS(xpud_arg_pointer(made)), NULL));
    assert_ok(xpud_queue_wait(other.queue, XPUD_FOREVER));
    session_assert_marked(&the, made, 43);

    assert_ok(xpud_free(the.context, made));
    assert_no_buffer("counts");
    assert_ok(xpud_free(other.context, made));
    session_assert_marked(&other, made, 43);
    assert_ok(xpud_free(other.context, made));
    assert_status(xpud_free(other.context, made), XPUD_ERROR_BAD_POINTER, "cannot free");
    session_close(&other);
}
END_TEST

START_TEST(bad_names_and_blocks_are_refused)
{
    const xpud_buffer_lifetime lifetime = XPUD_BUFFER_WITH_MAKER;
    uint32_t *block = publish(&the, XPUD_MEMORY_HOST, "größe \"1\"\n", lifetime);
    char long_name[300] = {0};
    memset(long_name, 'n', 256);
    assert_status(xpud_buffer_publish(the.context, block, "größe \"1\"\n", lifetime),
                  XPUD_ERROR_EXISTS, "already");
    assert_status(xpud_buffer_publish(the.context, block, "", lifetime),
                  XPUD_ERROR_INVALID_ARGUMENT, "empty");
    assert_status(xpud_buffer_publish(the.context, block, "\xff", lifetime),
                  XPUD_ERROR_INVALID_ARGUMENT, "UTF-8");
    assert_status(xpud_buffer_publish(the.context, block, long_name, lifetime), XPUD_ERROR_LIMIT,
                  "255");
    assert_status(
        xpud_buffer_publish(the.context, session_alloc(&the, XPUD_MEMORY_HOST, 1), "x", lifetime),
        XPUD_ERROR_BAD_POINTER, "publishable");
    assert_status(xpud_buffer_remove(the.connection, "absent"), XPUD_ERROR_NOT_FOUND, "absent");
    assert_status(xpud_fill(the.queue, block, "", 1, MARKED_BYTES + 1, NULL),
                  XPUD_ERROR_BAD_POINTER, "past the end");
}
END_TEST

START_TEST(a_freed_buffer_loses_its_name_at_once_though_jobs_still_run)
{
    char *block = (char *)publish(&the, XPUD_MEMORY_SHARED, "frame", XPUD_BUFFER_WITH_MAKER);
    char plain[8] = {0};
    assert_status(xpud_copy(the.queue, block + MARKED_BYTES, plain, 8, NULL),
                  XPUD_ERROR_BAD_POINTER, "in no block");
    struct held_kernel hold = hold_start(&the, the.queue);
    assert_ok(xpud_free(the.context, block));
    assert_no_buffer("frame");
    assert_status(xpud_copy(the.queue, block, plain, 8, NULL), XPUD_ERROR_BAD_POINTER,
                  "in no block");
    hold_release(&hold);
}
END_TEST

START_TEST(sharing_ten_thousand_times_leaks_no_descriptor)
{
    struct session other;
    session_open(&other, &shared_daemon);
    uint32_t *block = publish(&the, XPUD_MEMORY_SHARED, "first", XPUD_BUFFER_WITH_MAKER);
    const int pids[] = {getpid(), shared_daemon.pid, daemon_worker_pid(&shared_daemon)};
    int before[LENGTH(pids)];
    for (size_t i = 0; i < LENGTH(pids); i++)
        before[i] = test_count_fds(pids[i]);
    for (int round = 0; round < 10000; round++) {
        assert_ok(xpud_buffer_publish(the.context, block, "again", XPUD_BUFFER_UNTIL_REMOVED));
        assert_ok(xpud_free(other.context, open_buffer(&other, "again")));
        assert_ok(xpud_buffer_remove(the.connection, "again"));
    }
    for (size_t i = 0; i < LENGTH(pids); i++)
        ck_assert_int_le(test_count_fds(pids[i]), before[i]);
    session_close(&other);
}
END_TEST

START_TEST(a_block_of_the_pool_is_shared_and_outlives_its_makers_free)
{
    struct session other;
    session_open(&other, &shared_daemon);
    uint32_t *first = session_make_marked(&the, 1);
    uint32_t *second = session_make_marked(&the, 2);
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    assert_ok(xpud_buffer_publish_any(the.context, first, "first"));
    assert_ok(xpud_buffer_publish_any(the.context, second, "second"));
    assert_status(xpud_buffer_publish_any(the.context, second + 1, "inside"),
                  XPUD_ERROR_BAD_POINTER, "start of a block");
    ck_assert_ptr_eq(open_buffer(&other, "second"), second);
    ck_assert_int_eq(xpud_pointer_query(other.context, first).kind, XPUD_MEMORY_UNKNOWN);

    assert_ok(xpud_free(the.context, second));
    assert_no_buffer("second");
    ck_assert_ptr_ne(session_make_marked(&the, 3), second);
    session_assert_marked(&other, open_buffer(&other, "first"), 1);
    session_close(&the);
    session_assert_marked(&other, second, 2);
    session_close(&other);
    session_open(&the, &shared_daemon);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("buffers");
    TCase *tcase = session_case(suite, "buffers");
    tcase_add_loop_test(tcase, a_buffer_outlives_its_maker_and_its_worker_until_removed, 0, 2);
    tcase_add_test(tcase, openers_share_the_memory_itself);
    tcase_add_test(tcase, bad_names_and_blocks_are_refused);
    tcase_add_test(tcase, a_freed_buffer_loses_its_name_at_once_though_jobs_still_run);
    tcase_add_test(tcase, sharing_ten_thousand_times_leaks_no_descriptor);
    tcase_add_test(tcase, a_block_of_the_pool_is_shared_and_outlives_its_makers_free);
    return suite;
}
