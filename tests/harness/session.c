#include "tests/harness/session.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define MARKED_WORDS (MARKED_BYTES / sizeof(uint32_t))

struct daemon shared_daemon;
struct session the;

void check_status(xpud_status status, xpud_status expected, const char *part, const char *call,
                  int line)
{
    /* Check writes to a file for each assertion that passes, which would slow loops of jobs. */
    if (status == XPUD_OK && expected == XPUD_OK)
        return;
    const char *sentence = status == XPUD_OK ? "" : xpud_last_error();
    ck_assert_msg(status == expected && strstr(sentence, part),
                  "line %d: %.300s: expected %s with \"%s\", got %s: %.1200s", line, call,
                  xpud_status_name(expected), part, xpud_status_name(status), sentence);
}

xpud_queue *session_open_queue_with(const struct session *session, xpud_queue_options options)
{
    xpud_queue *queue;
    options.struct_size = sizeof options;
    assert_ok(xpud_queue_open(session->context, &options, &queue));
    return queue;
}

xpud_queue *session_open_queue(const struct session *session)
{
    xpud_queue *queue;
    assert_ok(xpud_queue_open(session->context, NULL, &queue));
    return queue;
}

void session_open(struct session *session, const struct daemon *daemon)
{
    xpud_connection *connection;
    assert_ok(xpud_connect(daemon->socket.text, &connection));
    session_open_on(session, connection, NULL);
}

void session_open_on(struct session *session, xpud_connection *connection,
                     const xpud_context_options *options)
{
    uint32_t device;
    session->connection = connection;
    assert_ok(xpud_device_find(session->connection, test_device(), &device));
    assert_ok(xpud_context_open(session->connection, device, options, &session->context));
    assert_ok(xpud_module_load_file(session->context, test_build_path(BASIC_BUNDLE).text, NULL,
                                    &session->module));
    session->queue = session_open_queue(session);
}

/* Closes the connection before its objects, to show that the order does not matter. */
void session_close(struct session *session)
{
    xpud_disconnect(session->connection);
    xpud_context_close(session->context);
    xpud_module_unload(session->module);
    xpud_queue_close(session->queue);
    *session = (struct session){0};
}

void *session_alloc(const struct session *session, xpud_memory_kind kind, size_t size)
{
    void *pointer;
    assert_ok(xpud_alloc(session->context, kind, size, &pointer));
    return pointer;
}

void *session_alloc_publishable(const struct session *session, xpud_memory_kind kind, size_t size)
{
    const xpud_alloc_options options = {sizeof options, .publishable = true};
    void *pointer;
    assert_ok(xpud_alloc_with(session->context, kind, size, &options, &pointer));
    return pointer;
}

const xpud_kernel *session_kernel(const struct session *session, const char *name)
{
    const xpud_kernel *kernel;
    assert_ok(xpud_module_find_kernel(session->module, name, &kernel));
    return kernel;
}

xpud_event session_launch(const struct session *session, xpud_queue *queue, const char *kernel,
                          const xpud_arg *args, size_t arg_count)
{
    xpud_event event;
    assert_ok(
        xpud_launch(queue, session_kernel(session, kernel), RANGE(1), args, arg_count, &event));
    return event;
}

/* A new queue takes its turn after those that are active already. */
void session_let_worker_catch_up(const struct session *session)
{
    xpud_queue *other = session_open_queue(session);
    assert_ok(xpud_copy(other, NULL, NULL, 0, NULL));
    xpud_queue_close(other);
}

struct held_kernel hold_start(const struct session *session, xpud_queue *queue)
{
    uint32_t *flags = session_alloc(session, XPUD_MEMORY_SHARED, 2 * sizeof *flags);
    flags[0] = flags[1] = 0;
    struct held_kernel hold = {
        flags, session_launch(session, queue, "hold", ARGS(xpud_arg_pointer(flags)))};
    wait_until(hold.flags[1] == 1);
    return hold;
}

void hold_release(const struct held_kernel *hold)
{
    hold->flags[0] = 1;
}

xpud_event session_launch_faulty(const struct session *session, xpud_queue *queue)
{
    return session_launch(session, queue, "store_at",
                          ARGS(xpud_arg_pointer(NULL), xpud_arg_u64(4), xpud_arg_u32(1)));
}

void session_assert_faults(const struct session *session)
{
    xpud_event event = session_launch_faulty(session, session->queue);
    assert_status(xpud_event_wait(event, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "was lost");
    assert_ok(xpud_queue_clear_error(session->queue));
}

uint32_t *session_make_marked(const struct session *session, uint32_t mark)
{
    uint32_t *buffer = session_alloc(session, XPUD_MEMORY_DEVICE, MARKED_BYTES);
    assert_ok(xpud_fill(session->queue, buffer, &mark, sizeof mark, MARKED_BYTES, NULL));
    assert_ok(xpud_queue_wait(session->queue, XPUD_FOREVER));
    return buffer;
}

void session_assert_marked(const struct session *session, const uint32_t *buffer, uint32_t mark)
{
    uint32_t *copy = session_alloc(session, XPUD_MEMORY_HOST, MARKED_BYTES);
    memset(copy, (uint8_t)~mark, MARKED_BYTES);
    assert_ok(xpud_copy(session->queue, copy, buffer, MARKED_BYTES, NULL));
    assert_ok(xpud_queue_wait(session->queue, XPUD_FOREVER));
    size_t matching = 0;
    while (matching < MARKED_WORDS && copy[matching] == mark)
        matching++;
    ck_assert_uint_eq(matching, MARKED_WORDS);
    assert_ok(xpud_free(session->context, copy));
}

static void start_shared_daemon(void)
{
    static int count;
    char name[32];
    snprintf(name, sizeof name, "shared-%d", count++);
    daemon_init(&shared_daemon, name);
    daemon_start(&shared_daemon, NULL);
}

/* Check ignores a failure in this kind of fixture, so it ends the program. */
static void stop_shared_daemon(void)
{
    kill(shared_daemon.pid, SIGTERM);
    if (daemon_wait(&shared_daemon) != 0) {
        fprintf(stderr, "xpud did not stop cleanly:\n%s", daemon_log(&shared_daemon));
        exit(EXIT_FAILURE);
    }
}

static void open_the_session(void)
{
    session_open(&the, &shared_daemon);
}

static void close_the_session(void)
{
    session_close(&the);
}

TCase *session_case(Suite *suite, const char *name)
{
    TCase *tcase = test_case(suite, name);
    tcase_add_unchecked_fixture(tcase, start_shared_daemon, stop_shared_daemon);
    tcase_add_checked_fixture(tcase, open_the_session, close_the_session);
    return tcase;
}
