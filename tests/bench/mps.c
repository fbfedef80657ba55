#include "tests/bench/mps.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"
#include "tests/bench/process.h"

#define PIPE_VARIABLE "CUDA_MPS_PIPE_DIRECTORY"
#define LOG_VARIABLE "CUDA_MPS_LOG_DIRECTORY"
#define FOLDER "mps"

#define PATIENCE_NS (4 * NS_PER_S)
#define LOOK_INTERVAL_US 10000

/* Words for env(1). */
struct variables {
    char pipes[96];
    char logs[96];
};

static struct variables variables_of(const struct target *target)
{
    struct variables variables;
    snprintf(variables.pipes, sizeof variables.pipes, PIPE_VARIABLE "=%s/" FOLDER, target->folder);
    snprintf(variables.logs, sizeof variables.logs, LOG_VARIABLE "=%s/" FOLDER, target->folder);
    return variables;
}

bool mps_is_installed(void)
{
    for (const char *rest = getenv("PATH"); rest && *rest; rest += *rest == ':') {
        char path[PATH_MAX];
        size_t length = strcspn(rest, ":");
        snprintf(path, sizeof path, "%.*s/" MPS_CONTROL, (int)length, rest);
        if (access(path, X_OK) == 0)
            return true;
        rest += length;
    }
    return false;
}

/* Gives the control daemon one line. `*number` is the one that its answer starts with, or 0. */
static bool ask(const struct target *target, const char *line, long *number,
                struct failure *failure)
{
    struct variables variables = variables_of(target);
    const char *argv[] = {"env", variables.pipes, variables.logs, MPS_CONTROL, NULL};
    int input = memfd_new("command", failure);
    int output = input < 0 ? -1 : memfd_new("answer", failure);
    pid_t pid = 0;
    if (output >= 0 && file_write_fd(input, line, strlen(line), failure)) {
        lseek(input, 0, SEEK_SET);
        pid = process_spawn(argv, input, output, failure);
    }
    bool answered = pid && (process_end(pid, PATIENCE_NS) == 0 ||
                            fail(failure, SYSTEM, MPS_CONTROL " does not answer"));
    char answer[32] = "";
    *number =
        answered && pread(output, answer, sizeof answer - 1, 0) > 0 ? strtol(answer, NULL, 10) : 0;
    close_fd(&input);
    close_fd(&output);
    return answered;
}

bool mps_start(struct mps *mps, const struct target *target, struct failure *failure)
{
    struct variables variables = variables_of(target);
    const char *argv[] = {"env", variables.pipes, variables.logs, MPS_CONTROL, "-f", NULL};
    snprintf(mps->log, sizeof mps->log, "%s/mps.log", target->folder);
    snprintf(mps->server_log, sizeof mps->server_log, "%s/" FOLDER "/server.log", target->folder);
    if (!file_make_folders(strchr(variables.pipes, '=') + 1, failure))
        return false;
    mps->pid = process_start_service(argv, mps->log, failure);
    if (!mps->pid)
        return false;
    uint64_t deadline_ns = monotonic_ns() + PATIENCE_NS;
    while (monotonic_ns() < deadline_ns) {
        long percentage;
        usleep(LOOK_INTERVAL_US);
        if (process_has_ended(mps->pid))
            return fail(failure, SYSTEM, MPS_CONTROL " ended as it started");
        if (ask(target, "get_default_active_thread_percentage\n", &percentage, failure))
            return true;
    }
    return fail(failure, SYSTEM, MPS_CONTROL " does not answer");
}

void mps_stop(struct mps *mps, const struct target *target)
{
    if (!mps->pid)
        return;
    long nothing;
    struct failure ignored;
    if (!process_has_ended(mps->pid) && !ask(target, "quit\n", &nothing, &ignored))
        kill(mps->pid, SIGTERM);
    process_end(mps->pid, PATIENCE_NS);
    mps->pid = 0;
}

void mps_show_log(const struct mps *mps)
{
    process_show_log("The log of " MPS_CONTROL, mps->log);
    process_show_log("The log of its server", mps->server_log);
}

bool mps_choose(const struct target *target, bool under_mps, struct failure *failure)
{
    char pipes[64];
    snprintf(pipes, sizeof pipes, "%s/%s", target->folder, under_mps ? FOLDER : "no-mps");
    return setenv(PIPE_VARIABLE, pipes, 1) == 0 || fail_errno(failure, "cannot set " PIPE_VARIABLE);
}

bool mps_check_serving(const struct target *target, struct failure *failure)
{
    long server;
    return ask(target, "get_server_list\n", &server, failure) &&
           (server > 0 || fail(failure, SYSTEM, "the clients did not reach MPS: it has no server"));
}
