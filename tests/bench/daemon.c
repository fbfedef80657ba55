#include "tests/bench/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/file.h"
#include "proto/base/prefix.h"
#include "proto/base/util.h"
#include "tests/bench/process.h"

#define START_TIMEOUT_S 60
#define STOP_PATIENCE_NS (5 * NS_PER_S)
#define LOOK_INTERVAL_US 2000
#define MAX_LOG_BYTES (16U << 20)

static bool wait_until_listening(const struct daemon *daemon, struct failure *failure)
{
    uint64_t deadline_ns = monotonic_ns() + START_TIMEOUT_S * NS_PER_S;
    while (monotonic_ns() < deadline_ns) {
        struct blob log;
        if (!file_read(daemon->log, MAX_LOG_BYTES, &log, failure))
            return false;
        bool listening = log.size > 0 && strstr((const char *)log.data, "listening on");
        blob_fini(&log);
        if (listening)
            return true;
        if (process_has_ended(daemon->pid))
            return fail(failure, NO_DAEMON, "the daemon ended as it started");
        usleep(LOOK_INTERVAL_US);
    }
    return fail(failure, NO_DAEMON, "the daemon did not start in %d s", START_TIMEOUT_S);
}

/* Under the test runner, the daemon shares its cache of compiled kernels. */
static bool make_state(const char *state, struct failure *failure)
{
    const char *shared = getenv("XPUD_TEST_CACHE");
    char cache[PATH_MAX];
    snprintf(cache, sizeof cache, "%s/cache", state);
    return file_make_folders(state, failure) &&
           (!shared || symlink(shared, cache) == 0 || errno == EEXIST ||
            fail_errno(failure, "cannot create %s", cache));
}

static bool make_empty_file(const char *path, struct failure *failure)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(failure, "cannot create %s", path);
    close(fd);
    return true;
}

bool daemon_start(struct daemon *daemon, const char *socket, const char *folder,
                  struct failure *failure)
{
    char program[PATH_MAX];
    char state[64];
    char config[64];
    snprintf(state, sizeof state, "%s/state", folder);
    snprintf(config, sizeof config, "%s/xpud.conf", folder);
    snprintf(daemon->log, sizeof daemon->log, "%s/xpud.log", folder);
    /* The configuration is empty, so that the machine's own has no say. */
    if (!prefix_path("bin/xpud", program, failure) || !make_state(state, failure) ||
        !make_empty_file(config, failure))
        return false;
    const char *argv[] = {program,    "--socket", socket,      "--state-dir", state,
                          "--config", config,     "--metrics", "off",         NULL};
    daemon->pid = process_start_service(argv, daemon->log, failure);
    return daemon->pid && wait_until_listening(daemon, failure);
}

bool daemon_stop(struct daemon *daemon)
{
    if (!daemon->pid)
        return true;
    kill(daemon->pid, SIGTERM);
    int status = process_end(daemon->pid, STOP_PATIENCE_NS);
    daemon->pid = 0;
    return status == 0;
}

void daemon_show_log(const struct daemon *daemon)
{
    process_show_log("The daemon's log", daemon->log);
}
