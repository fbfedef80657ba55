/* What /metrics and the status count, held against what real clients did. */
#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/harness/raw.h"
#include "tests/harness/server.h"

#define MIB (1ULL << 20)
#define FILLED_BYTES (8 * MIB)

enum {
    BIG = 54321,
    SMALL = 54322,
    OUTSIDE_USER = 54323
};

static double metric(const char *name, const char *labels)
{
    return daemon_metric(&server, name, labels);
}

static uint64_t duration_of(xpud_event event)
{
    uint64_t duration_ns;
    assert_ok(xpud_event_wait(event, XPUD_FOREVER));
    assert_ok(xpud_event_duration(event, &duration_ns));
    return duration_ns;
}

/* ---- Two tenants ---- */

struct load {
    uid_t uid;
    const char *labels;
    unsigned share;
    struct session session;
    void *buffer;
    uint64_t busy_ns;
};

/* With no module, which each tenant would have to compile anew. */
static void load_open(struct load *load)
{
    struct session *session = &load->session;
    uint32_t device;
    assert_ok(server_connect_as(load->uid, &session->connection));
    assert_ok(xpud_device_find(session->connection, test_device(), &device));
    assert_ok(xpud_context_open(session->connection, device, NULL, &session->context));
    session->queue = session_open_queue(session);
    load->buffer = session_alloc(session, XPUD_MEMORY_DEVICE, FILLED_BYTES);
}

static void load_run(struct load *load)
{
    for (uint32_t i = 0; i < load->share; i++) {
        xpud_event event;
        assert_ok(xpud_fill(load->session.queue, load->buffer, &i, sizeof i, FILLED_BYTES, &event));
        load->busy_ns += duration_of(event);
    }
}

static void assert_counted(const struct load *load, unsigned jobs)
{
    /* Each start is mapped onto the wall clock alone, so neighbours may seem to overlap. */
    double slack_s = jobs * 20e-6;
    double busy_s = (double)load->busy_ns / NS_PER_S;
    ck_assert_double_eq(metric("xpud_jobs_total", load->labels), jobs);
    ck_assert_double_eq(metric("xpud_job_wait_seconds_count", load->labels), jobs);
    ck_assert_double_eq_tol(metric("xpud_job_duration_seconds_sum", load->labels), busy_s, 1e-9);
    ck_assert_double_eq_tol(metric("xpud_busy_seconds_total", load->labels), busy_s, slack_s);

    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Reply *reply = raw_ask_and_close(raw_connect_as(&server, load->uid),
                                           &RAW_REQUEST(GET_STATUS, get_status, &empty));
    ck_assert_uint_eq(reply->status->n_tenants, 1);
    ck_assert_uint_eq(reply->status->n_clients, 1);
    const Xpud__TenantStatus *tenant = reply->status->tenants[0];
    assert_contains(load->labels, tenant->tenant);
    ck_assert(tenant->usage->jobs == jobs && tenant->usage->measured == jobs);
    ck_assert_double_eq_tol((double)tenant->usage->busy_ns / NS_PER_S,
                            metric("xpud_busy_seconds_total", load->labels), 1e-9);
    ck_assert_uint_eq(reply->status->clients[0]->usage->busy_ns, tenant->usage->busy_ns);
    message_free(reply);
}

START_TEST(two_tenants_that_load_a_device_three_to_one_show_three_to_one)
{
    const unsigned rounds = 10;
    struct load loads[] = {{BIG, "tenant=\"big\"", .share = 3},
                           {SMALL, "tenant=\"small\"", .share = 1}};
    server_start("[access]\nusers =\n[tenant big]\nusers = 54321\n[tenant small]\nusers = 54322\n");
    server_open_to_others();
    for (size_t i = 0; i < LENGTH(loads); i++)
        load_open(&loads[i]);
    for (unsigned turn = 0; turn < 2 * rounds; turn++)
        load_run(&loads[turn % 2]);
    for (struct load *load = loads; load < loads + LENGTH(loads); load++) {
        assert_counted(load, rounds * load->share);
        session_close(&load->session);
    }
    Xpud__Reply *reply = daemon_status(&server);
    ck_assert_uint_eq(reply->status->n_tenants, 2);
    message_free(reply);

    assert_status(server_connect_as(OUTSIDE_USER, &(xpud_connection *){0}), XPUD_ERROR_DENIED,
                  "may not");
    ck_assert_double_eq(metric("xpud_connections_refused_total", "denied"), 1);
}
END_TEST

/* ---- One tenant ---- */

/* By the history, since a loaded machine can shift a job's place on the wall clock. */
static int64_t overlap_of_last_two_ns(size_t count)
{
    Xpud__Reply *reply;
    while ((reply = daemon_jobs(&server, (uint32_t)count))->jobs->n_jobs < count) {
        message_free(reply);
        test_pause();
    }
    const Xpud__JobRow *a = reply->jobs->jobs[0];
    const Xpud__JobRow *b = reply->jobs->jobs[1];
    int64_t a_end_ns = a->started_ns + (int64_t)a->duration_ns;
    int64_t b_end_ns = b->started_ns + (int64_t)b->duration_ns;
    int64_t start_ns = MAX(a->started_ns, b->started_ns);
    int64_t end_ns = MIN(a_end_ns, b_end_ns);
    message_free(reply);
    return MAX(end_ns - start_ns, 0);
}

START_TEST(jobs_that_overlap_are_busy_once)
{
    struct session other;
    xpud_connection *connection;
    server_start("");
    session_open(&the, &server);
    assert_ok(xpud_connect(server.socket.text, &connection));
    session_open_on(&other, connection,
                    &(xpud_context_options){sizeof(xpud_context_options), .own_worker = true});

    void *state = session_alloc(&other, XPUD_MEMORY_SHARED, 4);
    double sum_ns = 0;
    double overlap_ns = 0;
    for (size_t jobs = 2; overlap_ns == 0; jobs += 2) {
        struct held_kernel outer = hold_start(&the, the.queue);
        sum_ns += (double)duration_of(session_launch(
            &other, other.queue, "churn", ARGS(xpud_arg_pointer(state), xpud_arg_u64(1000000))));
        hold_release(&outer);
        sum_ns += (double)duration_of(outer.event);
        overlap_ns = (double)overlap_of_last_two_ns(jobs);
    }
    ck_assert_double_eq_tol(metric("xpud_job_duration_seconds_sum", ""), sum_ns / NS_PER_S, 1e-8);
    ck_assert_double_eq_tol(metric("xpud_busy_seconds_total", ""), (sum_ns - overlap_ns) / NS_PER_S,
                            1e-8);
    session_close(&other);
    session_close(&the);
}
END_TEST

static void assert_status_agrees(int64_t connected_after_ns)
{
    Xpud__Reply *reply = daemon_status(&server);
    const Xpud__TenantStatus *tenant = reply->status->tenants[0];
    const Xpud__ClientStatus *client = reply->status->clients[0];
    ck_assert_uint_eq(tenant->contexts, 1);
    ck_assert_uint_eq(tenant->memory_bytes, 2 * MIB);
    ck_assert_uint_eq(tenant->memory_limit_bytes, 8 * MIB);
    ck_assert(tenant->usage->jobs == 2 && tenant->usage->failed_jobs == 1);
    ck_assert(client->usage->jobs == 2 && client->usage->failed_jobs == 1);
    ck_assert(client->n_devices == 1 && client->devices[0] == tenant->device);
    ck_assert(connected_after_ns <= client->connected_ns &&
              client->connected_ns <= (int64_t)unix_ns());
    ck_assert_str_eq(reply->status->history->problem, "");
    message_free(reply);
}

START_TEST(memory_caches_copies_and_refusals_are_counted)
{
    int64_t before_ns = (int64_t)unix_ns();
    server_start("[limits]\nmemory = 8M\n");
    double start_s = metric("xpud_start_time_seconds", "");
    ck_assert((double)before_ns / NS_PER_S - 0.01 < start_s &&
              start_s < (double)unix_ns() / NS_PER_S);

    struct raw_client client = raw_client_open(&server);
    Xpud__Launch launch = XPUD__LAUNCH__INIT;
    raw_load_kernel(&client, BASIC_BUNDLE, "empty", &launch);
    double hits = metric("xpud_module_cache_hits_total", "");
    ck_assert_double_eq(hits + metric("xpud_module_cache_misses_total", ""), 1);
    raw_load_kernel(&client, BASIC_BUNDLE, "empty", &launch);
    ck_assert_double_eq(metric("xpud_module_cache_hits_total", ""), hits + 1);

    Xpud__Copy copy = XPUD__COPY__INIT;
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_COPY;
    job.copy = &copy;
    copy.source = raw_lease(&client, XPUD__MEMORY_KIND__MEMORY_DEVICE);
    copy.destination = copy.source + MIB;
    copy.size = 1000;
    int queue = raw_open_queue(&client, false);
    raw_run(queue, &job, XPUD__CODE__OK, "");
    copy.source = 16;
    raw_run(queue, &job, XPUD__CODE__BAD_POINTER, "");
    ck_assert_double_eq(metric("xpud_copied_bytes_total", ""), 1000);

    Xpud__LeaseSlab lease = XPUD__LEASE_SLAB__INIT;
    lease.context = client.context;
    lease.kind = XPUD__MEMORY_KIND__MEMORY_HOST;
    lease.size = 10 * MIB;
    raw_expect_refusal(client.socket, &RAW_REQUEST(LEASE_SLAB, lease_slab, &lease), -1,
                       XPUD__CODE__LIMIT, "its limit");
    ck_assert_double_eq(metric("xpud_requests_refused_total", "\"limit\""), 1);
    ck_assert_double_eq(metric("xpud_memory_limit_bytes", ""), 8 * MIB);
    ck_assert_double_eq(metric("xpud_memory_used_bytes", "kind=\"device\""), 2 * MIB);
    assert_status_agrees(before_ns);
    close(queue);
    close(client.socket);
}
END_TEST

/* A slab is in the pool only once it is zeroed, and for a few seconds; so it may take tries. */
START_TEST(the_pool_is_counted)
{
    server_start("");
    double leases = 0;
    double most_pooled = 0;
    while (metric("xpud_pool_hits_total", "") == 0 || most_pooled == 0) {
        struct raw_client client = raw_client_open(&server);
        raw_lease(&client, XPUD__MEMORY_KIND__MEMORY_DEVICE);
        leases++;
        close(client.socket);
        wait_until(metric("xpud_contexts", "") == 0);
        double pooled = metric("xpud_memory_pooled_bytes", "");
        most_pooled = MAX(most_pooled, pooled);
    }
    double misses = metric("xpud_pool_misses_total", "");
    ck_assert_double_eq(metric("xpud_pool_hits_total", "") + misses, leases);
    ck_assert(misses >= 1 && most_pooled >= 2 * MIB && most_pooled <= misses * 2 * MIB);
    ck_assert_double_eq(metric("xpud_memory_used_bytes", ""), 0);
}
END_TEST

START_TEST(a_locked_history_shows_and_fails_nothing)
{
    sqlite3 *database;
    server_start("");
    session_open(&the, &server);
    ck_assert_double_eq(metric("xpud_history_writable", ""), 1);
    ck_assert_int_eq(sqlite3_open(daemon_database(&server).text, &database), SQLITE_OK);
    wait_until(sqlite3_exec(database, "BEGIN IMMEDIATE", NULL, NULL, NULL) == SQLITE_OK);

    session_make_marked(&the, 1);
    wait_until(metric("xpud_history_writable", "") == 0);
    assert_contains(daemon_http_get(&server, "/healthz"), "ok\nthe history cannot be written");
    sqlite3_close(database);
    wait_until(metric("xpud_history_writable", "") == 1);
    wait_until(metric("xpud_history_rows_total", "") == 1);
    ck_assert_double_gt(metric("xpud_history_size_bytes", ""), 0);
    session_close(&the);
}
END_TEST

/* ---- Names ---- */

/* The configuration refuses an escape or a newline, but not the line separator of Unicode. */
#define HOSTILE "=a\"} 1,\\\u2028"

static void open_named(struct session *session, const char *program)
{
    char *own_name = program_invocation_short_name;
    program_invocation_short_name = (char *)program;
    session_open(session, &server);
    program_invocation_short_name = own_name;
}

START_TEST(a_hostile_tenant_name_stays_text_in_metrics_and_logs)
{
    char config[256];
    snprintf(config, sizeof config, "[tenant '%s']\nusers = %u\n", HOSTILE, geteuid());
    server_start(config);
    struct raw_client client = raw_client_open(&server);
    kill(daemon_worker_pid(&server), SIGKILL);
    wait_until(metric("xpud_worker_restarts_total", "") == 1);

    assert_contains(daemon_http_get(&server, "/metrics"),
                    "\",tenant=\"=a\\\"} 1,\\\\\u2028\"} 1\n");
    assert_contains(daemon_http_get(&server, "/healthz"), "\\xa8 lost a worker");
    assert_contains(daemon_log(&server), "\\xa8: the worker");
    close(client.socket);
}
END_TEST

START_TEST(a_hostile_program_name_stays_text_in_logs_and_out_of_metrics)
{
    struct session neighbour;
    server_start("");
    session_open(&neighbour, &server); /* a suspect is named when it is moved away from one */
    open_named(&the, HOSTILE "\x1b[2J\nforged");
    session_assert_faults(&the);

    ck_assert_ptr_null(strstr(daemon_http_get(&server, "/metrics"), "forged"));
    const char *log = daemon_log(&server);
    assert_contains(log, "\\x1b[2J\\x0aforged)");
    ck_assert(!strchr(log, '\x1b') && !strstr(log, "\nforged"));
    session_close(&neighbour);
    session_close(&the);
}
END_TEST

static size_t count_own_series(void)
{
    size_t count = 0;
    for (const char *at = daemon_http_get(&server, "/metrics"); (at = strstr(at, "\nxpud_")); at++)
        count++;
    return count;
}

START_TEST(clients_and_kernels_make_no_series)
{
    const char *kernels[] = {"increment", "coordinates", "hold"};
    server_start("");
    session_open(&the, &server);
    duration_of(session_launch(&the, the.queue, "empty", NULL, 0));
    size_t series = count_own_series();

    for (unsigned i = 0; i < 200; i++) {
        struct session session;
        char program[32];
        snprintf(program, sizeof program, "program-%u", i);
        open_named(&session, program);
        uint32_t *words = session_alloc(&session, XPUD_MEMORY_SHARED, 4 * sizeof *words);
        words[0] = 1;
        duration_of(session_launch(&session, session.queue, kernels[i % LENGTH(kernels)],
                                   ARGS(xpud_arg_pointer(words))));
        session_close(&session);
    }
    ck_assert_double_eq(metric("xpud_jobs_total", ""), 201);
    ck_assert_uint_eq(count_own_series(), series);
    const char *page = daemon_http_get(&server, "/metrics");
    ck_assert(!strstr(page, "program-") && !strstr(page, "increment") && !strstr(page, "\"empty"));
    session_close(&the);
}
END_TEST

/* ---- A scraper that never reads ---- */

static int connect_with_small_window(void)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)server.metrics_port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){1024}, sizeof(int)), 0);
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

START_TEST(a_scraper_that_never_reads_delays_no_job)
{
    const size_t socket_capacity = 8 * MIB; /* twice Linux's default limit */
    server_start("");
    session_open(&the, &server);
    session_assert_marked(&the, session_make_marked(&the, 1), 1);
    size_t pages = socket_capacity / strlen(daemon_http_get(&server, "/metrics")) + 1;

    int scraper = connect_with_small_window();
    const char request[] = "GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n";
    size_t asked = 0;
    while (asked < pages &&
           send(scraper, request, strlen(request), MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
        asked++;
    ck_assert_uint_eq(asked, pages);
    /* Each request of another peer gives the server a turn at that one too. */
    for (size_t i = 0; i < pages; i++)
        daemon_http_get(&server, "/healthz");

    struct session newcomer;
    session_open(&newcomer, &server);
    session_assert_marked(&newcomer, session_make_marked(&newcomer, 2), 2);
    ck_assert_double_eq(metric("xpud_jobs_total", "kind=\"fill\""), 2);
    close(scraper);
    session_close(&newcomer);
    session_close(&the);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("metrics");
    TCase *tcase = test_case(suite, "metrics");
    tcase_add_checked_fixture(tcase, NULL, server_stop);
    if (geteuid() == 0 && test_sandbox_works())
        tcase_add_test(tcase, two_tenants_that_load_a_device_three_to_one_show_three_to_one);
    else
        test_skip("two tenants", "other users take root and a working sandbox");
    if (test_device_is_cpu())
        tcase_add_test(tcase, jobs_that_overlap_are_busy_once);
    else
        test_skip("overlapping jobs", "a GPU may run one context at a time");
    tcase_add_test(tcase, memory_caches_copies_and_refusals_are_counted);
    tcase_add_test(tcase, the_pool_is_counted);
    tcase_add_test(tcase, a_locked_history_shows_and_fails_nothing);
    tcase_add_test(tcase, a_hostile_tenant_name_stays_text_in_metrics_and_logs);
    tcase_add_test(tcase, a_hostile_program_name_stays_text_in_logs_and_out_of_metrics);
    tcase_add_test(tcase, clients_and_kernels_make_no_series);
    tcase_add_test(tcase, a_scraper_that_never_reads_delays_no_job);
    return suite;
}
