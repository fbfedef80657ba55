#include "daemon/compiler/guard.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "proto/base/text.h"
#include "proto/base/util.h"

#define CHECK_INTERVAL_NS (20 * NS_PER_MS)
#define MAX_GENERATIONS 16
#define PROC_TEXT_BYTES 256

/* Not 0 or 1, with which a driver may exit in the middle of a call. */
#define EXIT_WORK_DONE 100

static bool read_proc(pid_t pid, const char *name, char text[PROC_TEXT_BYTES])
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, PROC_TEXT_BYTES - 1);
    close_fd(&fd);
    text[MAX(size, 0)] = '\0';
    return size > 0;
}

/* The line starts "PID (NAME) STATE PARENT", and the name may hold anything. */
static pid_t parent_of(pid_t pid)
{
    char text[PROC_TEXT_BYTES];
    const char *name_end = read_proc(pid, "stat", text) ? strrchr(text, ')') : NULL;
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

static bool is_descendant(pid_t pid)
{
    for (int generation = 0; generation < MAX_GENERATIONS && pid > 1; generation++) {
        pid = parent_of(pid);
        if (pid == getpid())
            return true;
    }
    return false;
}

/* The line starts with three page counts: mapped, resident, and resident but shared. */
static uint64_t private_bytes(pid_t pid)
{
    char text[PROC_TEXT_BYTES];
    char *rest = read_proc(pid, "statm", text) ? strchr(text, ' ') : NULL;
    if (!rest)
        return 0;
    uint64_t resident = strtoull(rest, &rest, 10);
    uint64_t shared = strtoull(rest, NULL, 10);
    return (resident - MIN(shared, resident)) * (uint64_t)getpagesize();
}

/* Returns 0 after the last one. */
static pid_t next_process(DIR *processes)
{
    for (struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            return pid;
    }
    return 0;
}

static uint64_t memory_in_use(DIR *processes)
{
    uint64_t total = 0;
    pid_t group = getpgrp();
    rewinddir(processes);
    for (pid_t pid; (pid = next_process(processes));) {
        /* The first test spares reading a file for each process of a busy machine. */
        if (getpgid(pid) == group && is_descendant(pid))
            total += private_bytes(pid);
    }
    return total;
}

/*
 * The process group may be a user's shell job, so it is not killed as a whole. Orphans become our
 * children, and a child's id cannot pass to another process until we have waited for it.
 */
static void end_descendants(DIR *processes)
{
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (ended > 0)
            continue;
        rewinddir(processes);
        for (pid_t pid; (pid = next_process(processes));) {
            if (parent_of(pid) == getpid())
                kill(pid, SIGKILL);
        }
        waitpid(-1, NULL, 0);
    }
}

static bool judge(int status, struct failure *failure)
{
    if (WIFSIGNALED(status))
        return fail(failure, BUILD_FAILED,
                    "the compiler or the driver was killed by signal %d (%s)", WTERMSIG(status),
                    strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status) == EXIT_WORK_DONE ||
           fail(failure, BUILD_FAILED, "the compiler or the driver exited with status %d",
                WEXITSTATUS(status));
}

static bool watch(pid_t child, const struct guard_limits *limits, const sigset_t *signals,
                  DIR *processes, struct failure *failure)
{
    const struct timespec interval = timespec_from_ns(CHECK_INTERVAL_NS);
    uint64_t started_ns = monotonic_ns();
    for (;;) {
        int status;
        int received = sigtimedwait(signals, NULL, &interval);
        if (received > 0 && received != SIGCHLD)
            return fail(failure, CANCELLED, "the compiler was told to stop (%s)",
                        strsignal(received));
        if (waitpid(child, &status, WNOHANG) == child)
            return judge(status, failure);
        if (limits->has_begun && !limits->has_begun())
            started_ns = monotonic_ns();
        else if (monotonic_ns() - started_ns > limits->time_ns)
            return fail(failure, LIMIT, "compiling took longer than the time limit of %s",
                        text_duration(limits->time_ns).text);
        if (memory_in_use(processes) > limits->memory_bytes)
            return fail(failure, LIMIT, "compiling took more than the memory limit of %s",
                        text_bytes(limits->memory_bytes).text);
    }
}

static _Noreturn void run_child(pid_t parent, const sigset_t *signals, bool (*work)(void *data),
                                void *data)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigprocmask(SIG_UNBLOCK, signals, NULL);
    /* Skips the drivers' exit handlers, which may crash or hang after the work is done. */
    _exit(getppid() == parent && work(data) ? EXIT_WORK_DONE : EXIT_FAILURE);
}

bool guard_run(const struct guard_limits *limits, bool (*work)(void *data), void *data,
               struct failure *failure)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return fail_errno(failure, "cannot become the parent of orphaned tools");
    DIR *processes = opendir("/proc");
    if (!processes)
        return fail_errno(failure, "cannot read /proc");

    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0)
        run_child(parent, &signals, work, data);
    bool ok = child > 0 ? watch(child, limits, &signals, processes, failure)
                        : fail_errno(failure, "cannot start a process");
    end_descendants(processes);
    closedir(processes);
    return ok;
}
