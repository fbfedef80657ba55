#include "tests/bench/process.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "proto/base/file.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define LOOK_INTERVAL_US 1000

/* A process that is stuck in a driver may outlast even SIGKILL. */
#define KILL_PATIENCE_NS (5 * NS_PER_S)

#define MAX_LOG_BYTES (16U << 20)
#define SHOWN_LOG_BYTES 1000
#define MAX_GENERATIONS 8

pid_t process_spawn(const char *const argv[], int input, int output, struct failure *failure)
{
    pid_t pid = 0;
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (!error) {
        if (input >= 0)
            error = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
        if (!error && output >= 0)
            error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
        if (!error)
            error = posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    if (error)
        fail(failure, SYSTEM, "cannot start %s: %s", argv[0], strerror(error));
    return error ? 0 : pid;
}

pid_t process_fork_group(int last_signal, struct failure *failure)
{
    fflush(NULL);
    pid_t pid = fork();
    if (pid < 0) {
        fail_errno(failure, "cannot start a process");
    } else if (pid == 0) {
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, last_signal);
        signal(SIGINT, SIG_DFL);
        signal(SIGTERM, SIG_DFL);
    }
    return pid;
}

/* The log is a file and not a pipe, so that a full one can never hold the service up. */
pid_t process_start_service(const char *const argv[], const char *log, struct failure *failure)
{
    int output = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    if (output < 0) {
        fail_errno(failure, "cannot create %s", log);
        return 0;
    }
    pid_t pid = process_fork_group(SIGTERM, failure);
    if (pid == 0) {
        int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
        if (input >= 0 && dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
            dup2(output, STDERR_FILENO) >= 0)
            execvp(argv[0], (char *const *)argv);
        perror(argv[0]);
        _exit(1);
    }
    close(output);
    return MAX(pid, 0);
}

bool process_has_ended(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != 0;
}

static void await_end(pid_t pid, uint64_t patience_ns)
{
    uint64_t deadline_ns = monotonic_ns() + patience_ns;
    while (!process_has_ended(pid) && monotonic_ns() < deadline_ns)
        usleep(LOOK_INTERVAL_US);
}

int process_end(pid_t pid, uint64_t patience_ns)
{
    await_end(pid, patience_ns);
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL);
    await_end(pid, KILL_PATIENCE_NS);
    int status;
    return waitpid(pid, &status, WNOHANG) == pid ? status : W_EXITCODE(0, SIGKILL);
}

void process_show_log(const char *title, const char *log)
{
    struct blob text;
    struct failure ignored;
    if (!file_read(log, MAX_LOG_BYTES, &text, &ignored))
        return;
    if (text.size > 0) {
        size_t skipped = text.size - MIN(text.size, SHOWN_LOG_BYTES);
        fprintf(stderr, "%s:\n%s", title, skipped ? "..." : "");
        text_write_escaped(stderr, (const char *)text.data + skipped, true);
    }
    blob_fini(&text);
}

uint64_t process_status_number(pid_t pid, const char *key)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    uint64_t number = 0;
    for (char line[256]; number == 0 && fgets(line, sizeof line, file);) {
        if (strncmp(line, key, strlen(key)) == 0)
            number = strtoull(line + strlen(key), NULL, 10);
    }
    fclose(file);
    return number;
}

bool process_is_in_tree(pid_t pid, pid_t root)
{
    for (int i = 0; i < MAX_GENERATIONS && pid > 1 && pid != root; i++)
        pid = (pid_t)process_status_number(pid, "PPid:");
    return pid == root;
}
