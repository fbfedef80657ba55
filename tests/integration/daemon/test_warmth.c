/* What the daemon keeps ready, and what it costs while it waits. */
#include "tests/harness/session.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

static bool was_cached(const struct daemon *daemon)
{
    struct session session;
    session_open(&session, daemon);
    bool cached = xpud_module_get_info(session.module)->cached;
    assert_ok(
        xpud_event_wait(session_launch(&session, session.queue, "empty", NULL, 0), XPUD_FOREVER));
    session_close(&session);
    return cached;
}

static void damage_cache(const struct daemon *daemon)
{
    char pattern[PATH_MAX];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/cache/*/modules/*", daemon->state_dir.text);
    ck_assert_int_eq(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        int fd = open(found.gl_pathv[i], O_WRONLY | O_CLOEXEC);
        ck_assert_int_eq(pwrite(fd, "damage", 6, lseek(fd, 0, SEEK_END) / 2), 6);
        close(fd);
    }
    globfree(&found);
}

START_TEST(a_module_is_compiled_once_and_a_damaged_cache_is_rebuilt)
{
    struct daemon server;
    unsetenv("XPUD_TEST_CACHE");
    daemon_init(&server, "cold");
    daemon_start(&server, NULL);
    ck_assert(!was_cached(&server));
    ck_assert(was_cached(&server));
    daemon_stop(&server);

    damage_cache(&server);
    for (int start = 0; start < 2; start++) {
        daemon_start(&server, NULL);
        ck_assert(was_cached(&server) == (start == 1));
        daemon_stop(&server);
    }
}
END_TEST

/* The processor time of a process's main thread. A busy machine only makes it less. */
static uint64_t cpu_ns(int pid)
{
    char path[64];
    struct blob text;
    struct failure failure;
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", pid, pid);
    assert_succeeds(file_read(path, 4096, &text, &failure));
    char *field = strrchr((char *)text.data, ')');
    for (int i = 0; i < 12; i++)
        field = strchr(field + 1, ' ');
    uint64_t ticks = strtoull(field, &field, 10);
    ticks += strtoull(field, NULL, 10);
    blob_fini(&text);
    return ticks * NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
}

/* Spinning would use the whole second, so this tells sleeping from spinning and times nothing. */
START_TEST(nobody_spins_while_idle_or_waiting_for_a_long_job)
{
    const int pids[] = {getpid(), shared_daemon.pid, daemon_worker_pid(&shared_daemon)};
    struct held_kernel hold = hold_start(&the, the.queue);
    if (_i == 0) {
        hold_release(&hold);
        assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    }
    uint64_t before_ns[LENGTH(pids)];
    for (size_t i = 0; i < LENGTH(pids); i++)
        before_ns[i] = cpu_ns(pids[i]);
    if (_i == 0)
        sleep(1);
    else
        assert_status(xpud_event_wait(hold.event, NS_PER_S), XPUD_ERROR_NOT_READY, "");
    for (size_t i = 0; i < LENGTH(pids); i++)
        ck_assert_uint_lt(cpu_ns(pids[i]) - before_ns[i], NS_PER_S / 5);
    hold_release(&hold);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("warmth");
    tcase_add_test(test_case(suite, "cache"),
                   a_module_is_compiled_once_and_a_damaged_cache_is_rebuilt);
    tcase_add_loop_test(session_case(suite, "waiting"),
                        nobody_spins_while_idle_or_waiting_for_a_long_job, 0, 2);
    return suite;
}
