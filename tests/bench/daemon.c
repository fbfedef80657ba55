#include "tests/bench/daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "proto/file.h"
#include "proto/prefix.h"
#include "proto/util.h"

#define START_TIMEOUT_S 60
#define LOOK_INTERVAL_US 2000
#define MAX_LOG_BYTES (16U << 20)

/* The log is a file and not a pipe, so that a full one can never hold the daemon up. */
static bool wait_until_listening(struct daemon *daemon, struct failure *failure)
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
        if (waitpid(daemon->pid, NULL, WNOHANG) != 0) {
            daemon->pid = 0;
            return fail(failure, NO_DAEMON, "the daemon ended as it started");
        }
        usleep(LOOK_INTERVAL_US);
    }
    return fail(failure, NO_DAEMON, "the daemon did not start in %d s", START_TIMEOUT_S);
}

bool daemon_start(struct daemon *daemon, const char *socket, const char *folder,
                  struct failure *failure)
{
    char program[PATH_MAX];
    char state[PATH_MAX];
    if (!prefix_path("bin/xpud", program, failure))
        return false;
    snprintf(state, sizeof state, "%s/state", folder);
    snprintf(daemon->log, sizeof daemon->log, "%s/xpud.log", folder);
    int log = open(daemon->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0)
        return fail_errno(failure, "cannot create %s", daemon->log);

    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        execl(program, "xpud", "--socket", socket, "--state-dir", state, "--metrics", "off", NULL);
        perror(program);
        _exit(1);
    }
    close(log);
    if (pid < 0)
        return fail_errno(failure, "cannot start the daemon");
    daemon->pid = pid;
    return wait_until_listening(daemon, failure);
}

void daemon_stop(struct daemon *daemon)
{
    if (daemon->pid > 0 && kill(daemon->pid, SIGTERM) == 0)
        waitpid(daemon->pid, NULL, 0);
    daemon->pid = 0;
}

void daemon_show_log(const struct daemon *daemon)
{
    struct blob log;
    struct failure ignored;
    if (!daemon->log[0] || !file_read(daemon->log, MAX_LOG_BYTES, &log, &ignored))
        return;
    if (log.size > 0)
        fprintf(stderr, "The daemon's log:\n%s", (const char *)log.data);
    blob_fini(&log);
}
