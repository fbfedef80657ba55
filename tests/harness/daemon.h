/* A real daemon on a private socket, for tests to start, watch and stop. */
#pragma once

#include "tests/support/test.h"

/* For test_build_path. */
#define BASIC_BUNDLE "tests/kernels/basic.xpb"

struct daemon {
    int pid;
    struct path program;
    struct path socket;
    struct path state_dir;
    struct path log;
    int metrics_port;
};

/* $XPUD_TEST_DEVICE, or "cpu". */
const char *test_device(void);
bool test_device_is_cpu(void);

/* Whether the daemon would find clang. */
bool test_has_compiler(void);

/* Asked of bubblewrap, so that a daemon that gives up its sandbox fails tests and skips none. */
bool test_sandbox_works(void);

/* Chooses its paths in the test's scratch folder. They may be changed before it is started. */
void daemon_init(struct daemon *daemon, const char *name);

/* Starts it and waits until it listens. `extra` are further arguments ending in NULL, or NULL. */
void daemon_start(struct daemon *daemon, const char *const *extra);

/* For one that is expected to refuse: returns its exit status. */
int daemon_run_to_exit(struct daemon *daemon, const char *const *extra);

/* Waits for it to exit, and returns its exit status; -1 after a signal or a sanitizer's report. */
int daemon_wait(struct daemon *daemon);

/* SIGTERM, and a clean exit. */
void daemon_stop(struct daemon *daemon);

/* Its history's file. */
struct path daemon_database(const struct daemon *daemon);

/* These two return text that lasts until the next call of either. */
const char *daemon_log(const struct daemon *daemon);
const char *daemon_http_get(const struct daemon *daemon, const char *route);

/* The sum of the samples whose line starts with `name` and holds `labels`. */
double daemon_metric(const struct daemon *daemon, const char *name, const char *labels);

/* For message_free. */
Xpud__Reply *daemon_status(const struct daemon *daemon);
Xpud__Reply *daemon_jobs(const struct daemon *daemon, uint32_t limit);

/* Of the worker of this process's oldest context, once that has a process. */
int daemon_worker_pid(const struct daemon *daemon);

/* Lets other processes run for a moment. The test's timeout ends a wait that is never over. */
void test_pause(void);
#define wait_until(condition) \
    while (!(condition))      \
    test_pause()
