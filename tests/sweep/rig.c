#include "tests/sweep/rig.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "proto/util.h"

/* Longer than the supervisor remembers a fault, and shorter than it keeps an unused worker. */
#define HEALTHY_SPELL_MS 90000

/* A worker in the sandbox could not see the board. */
static struct path write_config(const char *driver_timeout)
{
    char text[128];
    snprintf(text, sizeof text, "[daemon]\nsandbox = off\ndriver_timeout = %s\n", driver_timeout);
    return test_write_file("xpud.conf", text, strlen(text));
}

static int spawn(const struct daemon *daemon, const char *config, const char *board_path)
{
    struct path program = test_build_path("tests/faulty/bin/xpud");
    int log = open(daemon->log.text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    ck_assert_int_ge(log, 0);
    int pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        setenv(BOARD_VARIABLE, board_path, 1);
        execl(program.text, program.text, "--socket", daemon->socket.text, "--state-dir",
              daemon->state_dir.text, "--metrics", "127.0.0.1:0", "--drivers", "cpu", "--config",
              config, NULL);
        _exit(127);
    }
    close(log);
    ck_assert_int_gt(pid, 0);
    return pid;
}

void rig_start(struct daemon *daemon, const char *driver_timeout)
{
    static const struct board blank;
    struct path board_path = test_write_file("board", &blank, sizeof blank);
    board_attach(board_path.text, TARGET_LIBRARY);

    daemon_init(daemon, "faulty");
    daemon->pid = spawn(daemon, write_config(driver_timeout).text, board_path.text);
    while (!strstr(daemon_log(daemon), "listening on")) {
        ck_assert_msg(waitpid(daemon->pid, NULL, WNOHANG) == 0, "xpud exited: %.1500s",
                      daemon_log(daemon));
        test_pause();
    }
    const char *prefix = "http://127.0.0.1:";
    const char *address = strstr(daemon_log(daemon), prefix);
    ck_assert_ptr_nonnull(address);
    daemon->metrics_port = (int)strtol(address + strlen(prefix), NULL, 10);
}

void rig_arm(const struct fault *fault)
{
    board->fault = *fault;
    board->calls = 0;
    board->fired = false;
    board->fired_at[0] = '\0';
    board->armed = true;
}

void rig_disarm(void)
{
    board->armed = false;
}

void rig_forgive_restarts(void)
{
    board->skipped_ms += HEALTHY_SPELL_MS;
}
