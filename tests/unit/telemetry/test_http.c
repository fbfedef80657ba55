/* The HTTP server on a loopback port, with handlers of our own. */
#include "daemon/telemetry/http.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "daemon/telemetry/listener.h"
#include "proto/base/util.h"
#include "tests/support/test.h"

#define LARGE_PAGE_LINES 1000000

static uv_loop_t loop;
static struct http_server *server;
static struct failure failure;
static bool healthy;
static int metric_lines;
static int scrapes;
static enum scraper_lookup lookup;
static struct scraper last_scraper; /* its pointers may only be compared with NULL */

static void write_metrics(FILE *out, const struct scraper *scraper, void *data)
{
    last_scraper = *scraper;
    ++*(int *)data;
    for (int i = 0; i < metric_lines; i++)
        fputs("some_metric 1\n", out);
}

static bool write_health(FILE *out, UNUSED const struct scraper *scraper, UNUSED void *data)
{
    fputs(healthy ? "ok\n" : "no device\n", out);
    return healthy;
}

static enum scraper_lookup choose_lookup(UNUSED uid_t uid, UNUSED void *data)
{
    return lookup;
}

static const struct http_handlers handlers = {write_metrics, write_health, &scrapes, choose_lookup};

static void set_up(void)
{
    healthy = true;
    metric_lines = 1;
    scrapes = 0;
    lookup = LOOK_UP_NOTHING;
    ck_assert_int_eq(uv_loop_init(&loop), 0);
    assert_succeeds(server = http_server_open(&loop, "localhost:0", &handlers, &failure));
}

static void tear_down(void)
{
    http_server_close(server);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}

static int send_request(const char *request)
{
    const char *address = http_server_address(server);
    int port = (int)strtol(strrchr(address, ':') + 1, NULL, 10);
    struct sockaddr_storage to;
    if (address[0] == '[')
        uv_ip6_addr("::1", port, (struct sockaddr_in6 *)&to);
    else
        uv_ip4_addr("127.0.0.1", port, (struct sockaddr_in *)&to);
    int fd = socket(to.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&to, sizeof to), 0);
    ck_assert_int_eq(write(fd, request, strlen(request)), (ssize_t)strlen(request));
    return fd;
}

/* Runs the server until it ends the connection. The text is the start of what it sent. */
static const char *read_reply(int fd, size_t *size)
{
    static char start[4096];
    memset(start, 0, sizeof start);
    size_t total = 0;
    for (;;) {
        uv_run(&loop, UV_RUN_NOWAIT);
        char piece[65536];
        ssize_t got = recv(fd, piece, sizeof piece, MSG_DONTWAIT);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            break;
        if (got < 0) {
            struct pollfd fds[] = {{fd, POLLIN, 0}, {uv_backend_fd(&loop), POLLIN, 0}};
            poll(fds, LENGTH(fds), uv_backend_timeout(&loop));
            continue;
        }
        if (total < sizeof start)
            memcpy(start + total, piece, MIN((size_t)got, sizeof start - 1 - total));
        total += (size_t)got;
    }
    close(fd);
    if (size)
        *size = total;
    return start;
}

static const char *ask(const char *method_and_path)
{
    char request[256];
    snprintf(request, sizeof request, "%s HTTP/1.0\r\n\r\n", method_and_path);
    return read_reply(send_request(request), NULL);
}

START_TEST(metrics_are_served)
{
    const char *reply = ask("GET /metrics?name=x");
    assert_contains(reply, " 200 ");
    assert_contains(reply, "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n");
    assert_contains(reply, "\r\n\r\nsome_metric 1\n");

    reply = ask("HEAD /metrics");
    assert_contains(reply, "Content-Length: 14\r\n");
    ck_assert_ptr_null(strstr(reply, "some_metric"));
    metric_lines = 0;
    assert_contains(ask("GET /metrics"), "Content-Length: 0\r\n");
}
END_TEST

START_TEST(a_scraper_is_known_as_far_as_the_handlers_ask)
{
    lookup = (enum scraper_lookup)_i;
    assert_contains(ask("GET /metrics"), " 200 ");
    ck_assert(last_scraper.kind == SCRAPER_USER && last_scraper.uid == geteuid());
    bool has_account = getpwuid(geteuid()) != NULL;
    ck_assert_int_eq(last_scraper.name != NULL, has_account && lookup != LOOK_UP_NOTHING);
    ck_assert_int_eq(last_scraper.group_count > 0,
                     has_account && lookup == LOOK_UP_NAME_AND_GROUPS);
}
END_TEST

/* The kernel reports such a socket as root's. */
START_TEST(a_scraper_that_has_closed_its_socket_is_nobody)
{
    close(send_request("GET /metrics HTTP/1.0\r\n\r\n"));
    while (scrapes == 0)
        uv_run(&loop, UV_RUN_ONCE);
    ck_assert_int_eq(last_scraper.kind, SCRAPER_UNKNOWN);
}
END_TEST

START_TEST(closing_ends_a_connection_that_waits_for_the_user_database)
{
    lookup = LOOK_UP_NAME_AND_GROUPS;
    int fd = send_request("GET /metrics HTTP/1.0\r\n\r\n");
    while (loop.active_reqs.count == 0 && scrapes == 0)
        uv_run(&loop, UV_RUN_NOWAIT);
    http_server_close(server);
    server = NULL;
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_le(recv(fd, &(char){0}, 1, 0), 0);
    ck_assert_int_eq(scrapes, 0);
    close(fd);
}
END_TEST

START_TEST(health_sets_the_status)
{
    assert_contains(ask("GET /healthz"), " 200 ");
    healthy = false;
    const char *reply = ask("GET /healthz");
    assert_contains(reply, " 503 ");
    assert_contains(reply, "no device\n");
}
END_TEST

START_TEST(other_requests_are_refused)
{
    assert_contains(ask("GET /"), " 404 ");
    assert_contains(ask("GET /metrics/more"), " 404 ");
    assert_contains(ask("DELETE /healthz"), "Allow: GET, HEAD\r\n");
    int fd = send_request("POST /metrics HTTP/1.0\r\nContent-Length: 3\r\n\r\nabc");
    assert_contains(read_reply(fd, NULL), " 405 ");
    ck_assert_ptr_null(strstr(read_reply(send_request("\x16\x03junk\r\n\r\n"), NULL), " 200 "));
    ck_assert_int_eq(scrapes, 0);
    assert_contains(ask("GET /metrics"), " 200 ");
}
END_TEST

START_TEST(a_connection_serves_several_requests)
{
    read_reply(send_request("GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"
                            "GET /metrics HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"),
               NULL);
    ck_assert_int_eq(scrapes, 2);
}
END_TEST

START_TEST(a_scraper_that_does_not_read_holds_nothing_up)
{
    metric_lines = LARGE_PAGE_LINES;
    int slow = send_request("GET /metrics HTTP/1.0\r\n\r\n");
    int leaving = send_request("GET /metrics HTTP/1.0\r\n\r\n");
    while (scrapes < 2)
        uv_run(&loop, UV_RUN_ONCE);
    close(leaving);
    assert_contains(ask("GET /healthz"), " 200 ");
    size_t size;
    read_reply(slow, &size);
    ck_assert_uint_gt(size, LARGE_PAGE_LINES * strlen("some_metric 1\n"));
}
END_TEST

START_TEST(stalled_connections_make_way_for_new_ones)
{
    int fds_before = test_count_fds(getpid());
    int stalled[3 * HTTP_MAX_CONNECTIONS];
    for (size_t i = 0; i < LENGTH(stalled); i++)
        stalled[i] = send_request("GET /met");
    assert_contains(ask("GET /healthz"), " 200 ");
    ck_assert_int_le(test_count_fds(getpid()) - fds_before - (int)LENGTH(stalled),
                     HTTP_MAX_CONNECTIONS);
    /* The rest would be closed too, but only after the timeout. */
    ck_assert_int_gt(uv_backend_timeout(&loop), -1);
    for (size_t i = 0; i < LENGTH(stalled); i++)
        close(stalled[i]);
}
END_TEST

START_TEST(an_idle_server_has_no_timer)
{
    int fds_before = test_count_fds(getpid());
    ask("GET /metrics");
    while (test_count_fds(getpid()) > fds_before)
        uv_run(&loop, UV_RUN_ONCE);
    ck_assert_int_eq(uv_backend_timeout(&loop), -1);
}
END_TEST

START_TEST(descriptors_are_closed_on_exec)
{
    bool was_open[64];
    http_server_close(server);
    for (int fd = 0; fd < (int)LENGTH(was_open); fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    assert_succeeds(server = http_server_open(&loop, "127.0.0.1:0", &handlers, &failure));
    int client = send_request("GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n");
    while (scrapes == 0)
        uv_run(&loop, UV_RUN_ONCE);
    for (int fd = 0; fd < (int)LENGTH(was_open); fd++)
        ck_assert(was_open[fd] || fcntl(fd, F_GETFD) != 0);
    close(client);
}
END_TEST

START_TEST(running_out_of_descriptors_pauses_accepting)
{
    int fd = send_request("GET /healthz HTTP/1.0\r\n\r\n");
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    uv_run(&loop, UV_RUN_ONCE);
    int timeout_ms = uv_backend_timeout(&loop);
    setrlimit(RLIMIT_NOFILE, &limit);
    ck_assert_int_ge(timeout_ms, 0);
    assert_contains(read_reply(fd, NULL), " 200 ");
}
END_TEST

START_TEST(a_port_is_refused_while_in_use_and_free_right_after)
{
    char address[LISTENER_ADDRESS_BYTES];
    snprintf(address, sizeof address, "%s", http_server_address(server));
    assert_fails(http_server_open(&loop, address, &handlers, &failure), EXISTS, address);
    ask("GET /metrics");
    http_server_close(server);
    assert_succeeds(server = http_server_open(&loop, address, &handlers, &failure));
    ck_assert_str_eq(http_server_address(server), address);
}
END_TEST

START_TEST(bad_addresses_are_named)
{
    const char *bad[] = {"",      "9477",    "127.0.0.1", "127.0.0.1:",      ":0",
                         "::1:0", "[::1]",   "[:0",       "127.0.0.1:65536", "127.0.0.1:-1",
                         "[]:0",  "127.1:0", "local:0",   "127.0.0.1:0x",    "[127.0.0.1]:0"};
    for (size_t i = 0; i < LENGTH(bad); i++)
        assert_fails(http_server_open(&loop, bad[i], &handlers, &failure), INVALID_ARGUMENT,
                     bad[i]);
}
END_TEST

START_TEST(ipv6_is_served)
{
    http_server_close(server);
    assert_succeeds(server = http_server_open(&loop, "[::1]:0", &handlers, &failure));
    assert_contains(http_server_address(server), "[::1]:");
    assert_contains(ask("GET /metrics"), " 200 ");
    ck_assert(last_scraper.kind == SCRAPER_USER && last_scraper.uid == geteuid());
}
END_TEST

static bool has_ipv6(void)
{
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool bound = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
    close_fd(&fd);
    return bound;
}

Suite *test_suite(void)
{
    /* libuv opens a pipe with the first loop and keeps it, which would count as a leak. */
    if (uv_loop_init(&loop) == 0)
        uv_loop_close(&loop);

    Suite *suite = suite_create("http");
    TCase *tcase = test_case(suite, "http");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, metrics_are_served);
    tcase_add_loop_test(tcase, a_scraper_is_known_as_far_as_the_handlers_ask, LOOK_UP_NOTHING,
                        LOOK_UP_NAME_AND_GROUPS + 1);
    tcase_add_test(tcase, a_scraper_that_has_closed_its_socket_is_nobody);
    tcase_add_test(tcase, closing_ends_a_connection_that_waits_for_the_user_database);
    tcase_add_test(tcase, health_sets_the_status);
    tcase_add_test(tcase, other_requests_are_refused);
    tcase_add_test(tcase, a_connection_serves_several_requests);
    tcase_add_test(tcase, a_scraper_that_does_not_read_holds_nothing_up);
    tcase_add_test(tcase, stalled_connections_make_way_for_new_ones);
    tcase_add_test(tcase, an_idle_server_has_no_timer);
    tcase_add_test(tcase, descriptors_are_closed_on_exec);
    tcase_add_test(tcase, running_out_of_descriptors_pauses_accepting);
    tcase_add_test(tcase, a_port_is_refused_while_in_use_and_free_right_after);
    tcase_add_test(tcase, bad_addresses_are_named);
    if (has_ipv6())
        tcase_add_test(tcase, ipv6_is_served);
    else
        test_skip("ipv6_is_served", "this machine has no IPv6 loopback address");
    return suite;
}
