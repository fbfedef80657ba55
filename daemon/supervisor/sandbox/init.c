#include "daemon/supervisor/sandbox/init.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/log/log.h"
#include "proto/base/util.h"

#define INIT_OPTION "--sandbox-init"
#define EXIT_CANNOT_START 127

static _Noreturn void give_up(const char *action)
{
    log_error("the sandbox cannot %s: %s", action, strerror(errno));
    _exit(EXIT_CANNOT_START);
}

static bool report(int socket, int value)
{
    return send(socket, &value, sizeof value, MSG_NOSIGNAL) == sizeof value;
}

static _Noreturn void run_program(int socket, char **args)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (!report(socket, SANDBOX_STARTED))
        _exit(EXIT_CANNOT_START);
    if (setsid() < 0)
        give_up("prepare its program");
    closefrom(socket);
    execv(args[0], args);
    give_up("start its program");
}

/* Reaps dead children, orphans too. Returns whether the program was among them. */
static bool reap(pid_t program, int flags, int *program_status)
{
    bool ended = false;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, flags | __WALL)) > 0;) {
        if (pid == program && !WIFSTOPPED(status)) {
            *program_status = status;
            ended = true;
        }
    }
    return ended;
}

/* Waits until the program ends, or the supervisor closes the socket. */
static void watch(pid_t program, int socket, int signals, int *status)
{
    struct pollfd sources[] = {{.fd = signals, .events = POLLIN}, {.fd = socket, .events = POLLIN}};
    while (poll(sources, LENGTH(sources), -1) > 0) {
        struct signalfd_siginfo info;
        if (sources[0].revents && read(signals, &info, sizeof info) > 0 &&
            reap(program, WNOHANG, status))
            return;
        if (sources[1].revents) {
            char byte;
            if (recv(socket, &byte, 1, 0) <= 0)
                return;
            kill(program, SIGTERM);
        }
    }
}

static _Noreturn void run(int socket, char **args)
{
    sigset_t deaths;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    sigprocmask(SIG_BLOCK, &deaths, NULL);
    int signals = signalfd(-1, &deaths, SFD_CLOEXEC);

    /* Not dumpable, so that the program can reach neither our memory nor our descriptors. */
    if (signals < 0 || prctl(PR_SET_DUMPABLE, 0) != 0)
        give_up("set itself up");
    pid_t program = fork();
    if (program < 0)
        give_up("start a process");
    if (program == 0)
        run_program(socket, args);
    for (int fd = STDERR_FILENO + 1; fd < socket; fd++)
        close(fd);

    int status = W_EXITCODE(0, SIGKILL);
    watch(program, socket, signals, &status);
    kill(-1, SIGKILL); /* as process 1 of a namespace: all the others in it */
    reap(program, 0, &status);
    report(socket, status);
    _exit(EXIT_SUCCESS);
}

/* A constructor, so that any program that links the sandbox can be the first process of one. */
__attribute__((constructor)) static void enter(int argc, char **argv)
{
    if (argc < 3 || strcmp(argv[1], INIT_OPTION) != 0 || getpid() != 1)
        return;
    if (argc == 3)
        _exit(EXIT_SUCCESS);
    prctl(PR_SET_NAME, "xpud-sandbox");
    run((int)strtol(argv[2], NULL, 10), argv + 3);
}

void sandbox_init_write(struct sandbox_command *command, const char *executable, int socket_fd)
{
    command_add(command, executable, INIT_OPTION, NULL);
    command_add_number(command, (unsigned)socket_fd);
}
