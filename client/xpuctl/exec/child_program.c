#include "client/xpuctl/exec/child_program.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "client/xpuctl/base/startup_state.h"
#include "client/xpuctl/output/report.h"
#include "proto/base/util.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

/* The exit statuses that a shell gives for a program that cannot start, or dies of a signal. */
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNAL_BASE 128

/*
 * The signals that xpuctl passes on. Those that stop a process are left out: a shell has to see
 * xpuctl stop with its program.
 */
static const int relayed_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                      SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH};

/* ---- The child ---- */

/*
 * Executes a program as execvp does, but never hands a file of unknown format to a shell. Returns
 * the error number.
 */
static int search_and_exec(char *const *words)
{
    if (strchr(words[0], '/') || !words[0][0]) {
        execv(words[0], words);
        return errno;
    }
    const char *folder = getenv("PATH");
    int error = ENOENT;
    for (folder = folder ? folder : DEFAULT_PATH;; folder++) {
        int length = (int)strcspn(folder, ":");
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%.*s%s%s", length, folder, length ? "/" : "", words[0]) <
                PATH_MAX &&
            access(path, F_OK) == 0) {
            execv(path, words);
            error = errno;
            if (error != EACCES)
                return error;
        }
        folder += length;
        if (!*folder)
            return error;
    }
}

static _Noreturn void exec_program(char *const *words, pid_t parent, const sigset_t *mask,
                                   int errors)
{
    /* SIGKILL cannot be relayed. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILED);
    startup_state_restore();
    sigprocmask(SIG_SETMASK, mask, NULL);
    int error = search_and_exec(words);
    _exit(write(errors, &error, sizeof error) == sizeof error ? EXIT_FAILED : STATUS_CANNOT_RUN);
}

/* ---- The parent ---- */

/*
 * Lets go of xpuctl's standard input and output, so that the other end of a pipe notices when the
 * program closes its own.
 */
static void release_standard_streams(void)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing >= 0)
        dup2(nothing, STDIN_FILENO);
    close_fd(&nothing);
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

/* A terminal signals the whole process group, but tells only a session's leader of a hang-up. */
static bool reached_program_too(const siginfo_t *signal)
{
    bool hang_up = signal->si_signo == SIGHUP && getsid(0) == getpid();
    return signal->si_code == SI_KERNEL && signal->si_signo != SIGALRM && !hang_up;
}

static struct child_program_end relay_until_exit(pid_t child, const sigset_t *signals)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t signal;
        if (sigwaitinfo(signals, &signal) > 0 && signal.si_signo != SIGCHLD &&
            signal.si_pid != child && !reached_program_too(&signal))
            kill(child, signal.si_signo);
    }
    if (WIFSIGNALED(status))
        return (struct child_program_end){STATUS_SIGNAL_BASE + WTERMSIG(status),
                                          WTERMSIG(status) == SIGINT};
    return (struct child_program_end){.status = WEXITSTATUS(status)};
}

/* Discards pending signals: one that came as the program ended was meant for the program. */
static void discard_pending(const sigset_t *signals)
{
    const struct timespec no_wait = {0};
    while (sigtimedwait(signals, NULL, &no_wait) > 0)
        ;
}

static bool check_started(const char *program, int errors, int *status, struct failure *failure)
{
    int error;
    if (read(errors, &error, sizeof error) != sizeof error)
        return true;
    *status = error == ENOENT || error == ENOTDIR ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    return fail(failure, SYSTEM, "cannot run %.1000s: %s", program, strerror(error));
}

bool child_program_run(char *const *words, struct child_program_end *end, struct failure *failure)
{
    *end = (struct child_program_end){.status = EXIT_FAILED};
    int errors[2];
    if (pipe2(errors, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(failure, "cannot make a pipe");
    sigset_t signals;
    sigset_t mask;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    for (size_t i = 0; i < LENGTH(relayed_signals); i++)
        sigaddset(&signals, relayed_signals[i]);
    sigprocmask(SIG_BLOCK, &signals, &mask);

    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0)
        exec_program(words, parent, &mask, errors[1]);
    bool ok = child > 0 || fail_errno(failure, "cannot start a process");
    if (ok) {
        release_standard_streams();
        *end = relay_until_exit(child, &signals);
        discard_pending(&signals);
        ok = check_started(words[0], errors[0], &end->status, failure);
    }
    sigprocmask(SIG_SETMASK, &mask, NULL);
    close(errors[0]);
    close(errors[1]);
    return ok;
}

void child_program_pass_on_interrupt(const struct child_program_end *end)
{
    if (!end->interrupted)
        return;
    fflush(stdout);
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    signal(SIGINT, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &interrupt, NULL); /* committing a file blocks it */
    raise(SIGINT);
}
