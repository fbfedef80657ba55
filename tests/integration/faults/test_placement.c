/* Workers of one's own, and suspects that are kept from their neighbours. */
#include "tests/harness/session.h"

#include <sys/wait.h>

static size_t running_workers(void)
{
    Xpud__Reply *reply = daemon_status(&shared_daemon);
    size_t count = 0;
    for (size_t i = 0; i < reply->status->n_workers; i++)
        count += reply->status->workers[i]->pid != 0;
    message_free(reply);
    return count;
}

/* Whether a job of ours lives through the other's fault. */
static bool survives_fault_of(struct session *other)
{
    struct held_kernel hold = hold_start(&the, the.queue);
    session_assert_faults(other);
    hold_release(&hold);
    xpud_status status = xpud_event_wait(hold.event, XPUD_FOREVER);
    assert_ok(xpud_queue_clear_error(the.queue));
    return status == XPUD_OK;
}

static uint32_t *share_marked(const struct session *maker, const struct session *opener)
{
    void *opened;
    void *made = session_alloc_publishable(maker, XPUD_MEMORY_DEVICE, MARKED_BYTES);
    assert_ok(xpud_fill(maker->queue, made, &(uint32_t){20}, 4, MARKED_BYTES, NULL));
    assert_ok(xpud_queue_wait(maker->queue, XPUD_FOREVER));
    assert_ok(xpud_buffer_publish(maker->context, made, "common", XPUD_BUFFER_WITH_MAKER));
    assert_ok(xpud_buffer_open(opener->context, "common", &opened, NULL));
    ck_assert_ptr_eq(opened, made);
    return made;
}

static void increment_all(const struct session *session, uint32_t *buffer)
{
    assert_ok(xpud_launch(session->queue, session_kernel(session, "increment"),
                          RANGE(MARKED_BYTES / 4), ARGS(xpud_arg_pointer(buffer)), NULL));
    assert_ok(xpud_queue_wait(session->queue, XPUD_FOREVER));
}

START_TEST(a_worker_of_ones_own_shares_buffers_but_no_faults)
{
    struct session alone;
    session_open_on(&alone, xpud_connection_retain(the.connection),
                    &(xpud_context_options){sizeof(xpud_context_options), .own_worker = 1});
    ck_assert_uint_eq(running_workers(), 2);
    uint32_t *common = _i ? share_marked(&alone, &the) : share_marked(&the, &alone);
    ck_assert(survives_fault_of(&alone));
    increment_all(&alone, common);
    session_close(&alone);
    wait_until(running_workers() == 1);
    session_assert_marked(&the, common, 21);

    assert_ok(xpud_free(the.context, common));
    assert_ok(xpud_pool_trim(the.context));
    wait_until(daemon_metric(&shared_daemon, "xpud_memory_used_bytes", "kind=\"device\"") == 0);
}
END_TEST

START_TEST(a_suspect_interrupts_its_neighbour_only_once)
{
    struct session suspect;
    session_open(&suspect, &shared_daemon);
    uint32_t *own = session_make_marked(&suspect, 5);
    uint32_t *common = share_marked(&suspect, &the);
    ck_assert(!survives_fault_of(&suspect));
    ck_assert(survives_fault_of(&suspect));
    ck_assert(survives_fault_of(&suspect));

    session_assert_marked(&suspect, own, 5);
    increment_all(&suspect, common);
    session_assert_marked(&the, common, 21);
    session_close(&suspect);
    assert_status(xpud_buffer_open(the.context, "common", &(void *){0}, NULL), XPUD_ERROR_NOT_FOUND,
                  "common");
    wait_until(running_workers() == 1);
}
END_TEST

START_TEST(a_program_that_faults_on_every_run_is_soon_kept_away)
{
    bool survived[4];
    for (size_t run = 0; run < LENGTH(survived); run++) {
        struct session newcomer;
        session_open(&newcomer, &shared_daemon);
        survived[run] = survives_fault_of(&newcomer);
        session_close(&newcomer);
    }
    ck_assert(!survived[0] && survived[2] && survived[3]);
}
END_TEST

START_TEST(a_program_that_leaves_endless_jobs_behind_is_soon_kept_away)
{
    int worker = 0;
    for (int run = 0; run < 3; run++) {
        double restarts = daemon_metric(&shared_daemon, "xpud_worker_restarts_total", "");
        worker = daemon_worker_pid(&shared_daemon);
        if (fork() == 0) {
            session_open(&the, &shared_daemon);
            xpud_queue *queue = session_open_queue_with(
                &the, (xpud_queue_options){.job_timeout_ns = 500 * NS_PER_MS});
            hold_start(&the, queue);
            _exit(0);
        }
        wait(NULL);
        wait_until(daemon_metric(&shared_daemon, "xpud_worker_restarts_total", "") > restarts);
    }
    ck_assert_int_eq(daemon_worker_pid(&shared_daemon), worker);
}
END_TEST

START_TEST(restarts_back_off_for_a_client_that_faults_in_a_loop)
{
    uint32_t *buffer = session_make_marked(&the, 8);
    for (int i = 0; i < 5; i++)
        session_assert_faults(&the);
    assert_contains(daemon_log(&shared_daemon), "the next worker waits 25 ms");
    assert_contains(daemon_log(&shared_daemon), "the next worker waits 50 ms");
    session_assert_marked(&the, buffer, 8);
    ck_assert_uint_eq(running_workers(), 1);
}
END_TEST

Suite *test_suite(void)
{
    /* Each case has a daemon of its own, since a daemon remembers faults. */
    Suite *suite = suite_create("placement");
    tcase_add_loop_test(session_case(suite, "own"),
                        a_worker_of_ones_own_shares_buffers_but_no_faults, 0, 2);
    tcase_add_test(session_case(suite, "suspect"), a_suspect_interrupts_its_neighbour_only_once);
    tcase_add_test(session_case(suite, "newcomers"),
                   a_program_that_faults_on_every_run_is_soon_kept_away);
    tcase_add_test(session_case(suite, "leavers"),
                   a_program_that_leaves_endless_jobs_behind_is_soon_kept_away);
    tcase_add_test(session_case(suite, "loop"),
                   restarts_back_off_for_a_client_that_faults_in_a_loop);
    return suite;
}
