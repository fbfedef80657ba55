/* A real daemon on a private socket, for tests to start, watch and stop. */
#pragma once

#include "tests/support/test.h"

/* The compiled test kernels, as a path for test_build_path. */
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

/*
 * Whether bubblewrap works here. The daemon is not asked, so that one that wrongly gives up its
 * sandbox fails the tests and does not skip them.
 */
bool test_sandbox_works(void);

/* Reports the tests `name` as skipped and returns true, unless this process can be other users. */
bool test_skip_without_other_users(const char *name);

/* Chooses the daemon's paths in the test's scratch folder. They may be changed before it starts. */
void daemon_init(struct daemon *daemon, const char *name);

/*
 * Starts the daemon and waits until it listens. `extra` is NULL, or more arguments ending in NULL.
 */
void daemon_start(struct daemon *daemon, const char *const *extra);

/* Runs a daemon that is expected to refuse to start, and returns its exit status. */
int daemon_run_to_exit(struct daemon *daemon, const char *const *extra);

/*
 * Waits for the daemon to exit, and returns its exit status; -1 after a signal or a sanitizer's
 * report.
 */
int daemon_wait(struct daemon *daemon);

/* Sends SIGTERM, and fails the test unless the daemon exits cleanly. */
void daemon_stop(struct daemon *daemon);

/* The path of the daemon's database of jobs. */
struct path daemon_database(const struct daemon *daemon);

/*
 * Return the daemon's log, or its reply to an HTTP request. The text is valid until the next call
 * of either function.
 */
const char *daemon_log(const struct daemon *daemon);
const char *daemon_http_get(const struct daemon *daemon, const char *route);

/* Sums the samples of /metrics whose line starts with `name` and contains `labels`. */
double daemon_metric(const struct daemon *daemon, const char *name, const char *labels);

/* Ask the daemon for its status or its latest jobs. Free the reply with message_free. */
Xpud__Reply *daemon_status(const struct daemon *daemon);
Xpud__Reply *daemon_jobs(const struct daemon *daemon, uint32_t limit);

/* Converts a time by another clock of nanoseconds, which `now_ns` reads. */
uint64_t unix_time_of(uint64_t time_ns, uint64_t (*now_ns)(void));

/*
 * Checks a job's times against the history. This process has run `count` jobs, and `index` counts
 * from its first. The start may differ by as much as a GPU's clock does from the host's.
 */
void daemon_assert_job_times(const struct daemon *daemon, uint32_t count, uint32_t index,
                             uint64_t started_unix_ns, uint64_t duration_ns);

/* Waits until the worker of this process's oldest context has a process, and returns its id. */
int daemon_worker_pid(const struct daemon *daemon);

/* Lets other processes run for a moment. The test's timeout ends a wait that is never over. */
void test_pause(void);
#define wait_until(condition) \
    while (!(condition))      \
    test_pause()
