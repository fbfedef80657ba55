/* A libxpud client with a context on the test's device, a queue, and tests/kernels/basic.cl. */
#pragma once

#include <xpud.h>

#include "tests/harness/daemon.h"

#include "proto/base/file.h"
#include "proto/base/util.h"

#define assert_ok(call) assert_status(call, XPUD_OK, "")
#define assert_status(call, expected, part) check_status(call, expected, part, #call, __LINE__)
void check_status(xpud_status status, xpud_status expected, const char *part, const char *call,
                  int line);

struct session {
    xpud_connection *connection;
    xpud_context *context;
    xpud_queue *queue;
    xpud_module *module;
};

void session_open(struct session *session, const struct daemon *daemon);
/* Opens a session on an existing connection, which the session then owns. */
void session_open_on(struct session *session, xpud_connection *connection,
                     const xpud_context_options *options);
void session_close(struct session *session);

/* Allocates memory that is freed with the session. */
void *session_alloc(const struct session *session, xpud_memory_kind kind, size_t size);
/* Like session_alloc, but in a slab of its own, so that it can become a named buffer. */
void *session_alloc_publishable(const struct session *session, xpud_memory_kind kind, size_t size);

xpud_queue *session_open_queue(const struct session *session);
/* Opens a queue with these options, whose `struct_size` it fills in. */
xpud_queue *session_open_queue_with(const struct session *session, xpud_queue_options options);
const xpud_kernel *session_kernel(const struct session *session, const char *name);

/* Write a launch's arguments and its 1-D range inline. */
#define ARGS(...) \
    (const xpud_arg[]){__VA_ARGS__}, sizeof((const xpud_arg[]){__VA_ARGS__}) / sizeof(xpud_arg)
#define RANGE(items) (&(const xpud_range){.dimensions = 1, .global = {items}})

/* Launches one work-item of a kernel. */
xpud_event session_launch(const struct session *session, xpud_queue *queue, const char *kernel,
                          const xpud_arg *args, size_t arg_count);

/* Returns once the worker has visited each queue that has a job in flight. */
void session_let_worker_catch_up(const struct session *session);

/* A kernel that is running, and goes on until it is released. */
struct held_kernel {
    volatile uint32_t *flags;
    xpud_event event;
};

struct held_kernel hold_start(const struct session *session, xpud_queue *queue);
void hold_release(const struct held_kernel *hold);

/* Launches a kernel that writes through a null pointer. */
xpud_event session_launch_faulty(const struct session *session, xpud_queue *queue);

/* Launches the faulty kernel on the session's queue, checks that it fails, and clears the error. */
void session_assert_faults(const struct session *session);

#define MARKED_BYTES 16384

/* Writes a pattern to device memory, or checks that it is there. */
uint32_t *session_make_marked(const struct session *session, uint32_t mark);
void session_assert_marked(const struct session *session, const uint32_t *buffer, uint32_t mark);

/* A case whose tests share one daemon, and each get a new session with it. */
extern struct daemon shared_daemon;
extern struct session the;
TCase *session_case(Suite *suite, const char *name);
