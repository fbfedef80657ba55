/* Many clients at once, and clients that die or stop at the worst moment. */
#include "tests/harness/raw.h"
#include "tests/harness/session.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/reg.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static void whole_life(void)
{
    struct session session;
    session_open(&session, &shared_daemon);
    void *named = session_alloc_publishable(&session, XPUD_MEMORY_SHARED, 4);
    assert_ok(xpud_buffer_publish(session.context, named, "doomed", XPUD_BUFFER_WITH_MAKER));
    session_launch(&session, session.queue, "increment", ARGS(xpud_arg_pointer(named)));
    session_make_marked(&session, 1);
    session_close(&session);
}

/* Runs a child up to the return of its Nth sendmsg, and kills it there. False if it ends first. */
static bool kill_after_request(int requests)
{
    int child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        raise(SIGSTOP);
        whole_life();
        _exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    for (int edges = 0; edges < 2 * requests;) {
        ck_assert_int_eq(ptrace(PTRACE_SYSCALL, child, NULL, NULL), 0);
        waitpid(child, &status, 0);
        if (!WIFSTOPPED(status)) {
            ck_assert_int_eq(status, 0);
            return false;
        }
        edges += ptrace(PTRACE_PEEKUSER, child, address_to_pointer(ORIG_RAX * sizeof(long)),
                        NULL) == SYS_sendmsg;
    }
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return true;
}

static double metric(const char *name)
{
    return daemon_metric(&shared_daemon, name, "");
}

static uint64_t pooled_slabs(void)
{
    Xpud__Reply *reply = daemon_status(&shared_daemon);
    uint64_t count = reply->status->workers[0]->pooled_bytes / SLAB_UNIT_BYTES;
    message_free(reply);
    return count;
}

/* A pooled slab has a descriptor in the supervisor, and with some drivers one in the worker. */
static bool descriptors_are_back(int daemon_fds, int worker, int worker_fds)
{
    int pooled = (int)pooled_slabs();
    return test_count_fds(shared_daemon.pid) <= daemon_fds + pooled + 1 &&
           test_count_fds(worker) <= worker_fds + pooled;
}

START_TEST(a_client_killed_after_any_request_leaves_nothing_behind)
{
    uint32_t *buffer = session_make_marked(&the, 9);
    session_assert_marked(&the, buffer, 9);
    int worker = daemon_worker_pid(&shared_daemon);
    double used = metric("xpud_memory_used_bytes");
    int worker_fds = test_count_fds(worker);
    int daemon_fds = test_count_fds(shared_daemon.pid);

    int requests = 1;
    for (; kill_after_request(requests); requests++) {
        wait_until(metric("xpud_clients") == 1 && metric("xpud_memory_used_bytes") == used);
        assert_status(xpud_buffer_open(the.context, "doomed", &(void *){0}, NULL),
                      XPUD_ERROR_NOT_FOUND, "");
        session_assert_marked(&the, buffer, 9);
    }
    ck_assert_int_ge(requests, 10);
    ck_assert_int_eq(daemon_worker_pid(&shared_daemon), worker);
    wait_until(descriptors_are_back(daemon_fds, worker, worker_fds));
}
END_TEST

START_TEST(three_hundred_clients_start_at_once)
{
    enum {
        CLIENTS = 300
    };
    int gun[2];
    int children[CLIENTS];
    ck_assert_int_eq(pipe(gun), 0);
    for (int i = 0; i < CLIENTS; i++) {
        if ((children[i] = fork()) != 0)
            continue;
        char byte;
        close(gun[1]);
        bool fired = read(gun[0], &byte, 1) == 0;
        session_open(&the, &shared_daemon);
        uint32_t *value = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *value);
        bool was_zero = *value == 0;
        *value = (uint32_t)i;
        assert_ok(xpud_event_wait(
            session_launch(&the, the.queue, "increment", ARGS(xpud_arg_pointer(value))),
            XPUD_FOREVER));
        _exit(fired && was_zero && *value == (uint32_t)i + 1 ? 0 : 1);
    }
    close(gun[0]);
    close(gun[1]);
    int served = 0;
    for (int i = 0, status; i < CLIENTS; i++)
        served += waitpid(children[i], &status, 0) == children[i] && status == 0;
    ck_assert_int_eq(served, CLIENTS);
}
END_TEST

START_TEST(a_stopped_client_with_jobs_and_replies_waiting_delays_nobody)
{
    int child = fork();
    if (child == 0) {
        Xpud__Empty empty = XPUD__EMPTY__INIT;
        Xpud__Request request = RAW_REQUEST(LIST_DEVICES, list_devices, &empty);
        int socket = raw_connect(&shared_daemon);
        for (request.id = 1; request.id < LIMIT_QUEUED_REPLIES; request.id++)
            raw_send(socket, &request.base, -1);
        session_open(&the, &shared_daemon);
        for (int i = 0; i < 1000; i++)
            session_launch(&the, the.queue, "empty", NULL, 0);
        raise(SIGSTOP);
        _exit(xpud_queue_wait(the.queue, XPUD_FOREVER));
    }
    int status;
    ck_assert(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    whole_life();
    kill(child, SIGCONT);
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("crowds");
    TCase *tcase = session_case(suite, "crowds");
    tcase_add_test(tcase, a_client_killed_after_any_request_leaves_nothing_behind);
    tcase_add_test(tcase, a_stopped_client_with_jobs_and_replies_waiting_delays_nobody);
    tcase_add_test(tcase, three_hundred_clients_start_at_once);
    return suite;
}
