#include "tests/soak/victims.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "proto/base/util.h"
#include "tests/soak/session.h"
#include "tests/soak/status.h"

#define LONGEST_LIFE_MS 300

static void require_ok(const struct soak_client *client, xpud_status status)
{
    if (status != XPUD_OK)
        client_fail(client, "%s: %s", xpud_status_name(status), xpud_last_error());
}

static void submit_job(struct soak_session *session, xpud_queue *queue)
{
    static const uint64_t item_counts[] = {1, 1, 1 << 22};
    const uint32_t choice = session_random(session, LENGTH(item_counts));
    uint32_t *flags = session_alloc(session, XPUD_MEMORY_SHARED, 2);
    flags[0] = choice == 0; /* the kernel runs until this is set */
    const xpud_kernel *hold;
    const xpud_range range = {.dimensions = 1, .global = {item_counts[choice]}};
    const xpud_arg arg = xpud_arg_pointer(flags);
    require_ok(session->client, xpud_module_find_kernel(session->module, "hold", &hold));
    require_ok(session->client, xpud_launch(queue, hold, &range, &arg, 1, NULL));
}

/* It closes `submitted` once it has submitted its job. */
static void live_as_victim(struct soak_client *client, enum ending ending, uint32_t life_ms,
                           int submitted)
{
    struct soak_session session;
    xpud_queue *queue;
    const xpud_queue_options options = {
        .struct_size = sizeof options,
        .job_timeout_ns = ending == ENDING_TIMED_OUT ? life_ms * NS_PER_MS : 0,
    };
    session_open(&session, client);
    require_ok(client, xpud_queue_open(session.context, &options, &queue));
    submit_job(&session, queue);
    close(submitted);
    xpud_status status = xpud_queue_wait(queue, XPUD_FOREVER);
    if (ending != ENDING_TIMED_OUT) {
        for (;;)
            pause();
    }
    if (status != XPUD_ERROR_JOB_TIMEOUT)
        require_ok(client, status);
}

bool victim_run(const struct plan *plan, struct soak_board *board, uint64_t *random,
                struct failure *failure)
{
    const enum ending ending = random_below(random, ENDING_COUNT);
    const uint32_t life_ms = 1 + random_below(random, LONGEST_LIFE_MS);
    struct soak_client client = {plan, board, random_below(random, UINT32_MAX),
                                 .activity = "a victim"};
    int submitted[2];
    if (pipe(submitted) < 0)
        return fail_errno(failure, "cannot make a pipe");
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        live_as_victim(&client, ending, life_ms, submitted[1]);
        _exit(0);
    }
    char byte;
    close(submitted[1]);
    bool ok = (pid > 0 && read(submitted[0], &byte, 1) == 0) ||
              fail_errno(failure, "cannot start a victim");
    close(submitted[0]);
    if (!ok)
        return false;

    if (ending != ENDING_TIMED_OUT) {
        usleep(life_ms * 1000);
        ok = ending != ENDING_KICKED || status_kick(plan->socket, pid, failure);
        kill(pid, SIGKILL);
    }
    int status = 0;
    waitpid(pid, &status, 0);
    board->victims[ending]++;
    bool is_expected = ending == ENDING_TIMED_OUT ? status == 0 : WTERMSIG(status) == SIGKILL;
    return ok && (is_expected || fail(failure, SYSTEM, "victim %d failed", pid));
}
