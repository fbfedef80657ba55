#include "tests/soak/fleet.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "proto/base/util.h"
#include "tests/soak/workload.h"

#define STALL_S 60
#define RECENT_NS (2 * NS_PER_S)
#define LOOK_INTERVAL_US 10000

/* One client in this many is never killed, so that some connections last the whole run. */
#define SPARED_ONE_IN 8

static bool start_client(struct fleet *fleet, size_t index, struct failure *failure)
{
    struct seat *seat = &fleet->board->seats[index];
    struct soak_client client = {fleet->plan, fleet->board,
                                 .random = random_below(&fleet->random, UINT32_MAX)};
    seat->progress_ns = 0;
    fleet->started_ns[index] = monotonic_ns();
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() == parent)
            workload_run(&client, seat);
        _exit(0);
    }
    if (pid < 0)
        return fail_errno(failure, "cannot start a client");
    seat->pid = pid;
    return true;
}

bool fleet_start(struct fleet *fleet, const struct plan *plan, struct failure *failure)
{
    struct soak_board *board =
        mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED)
        return fail_errno(failure, "cannot map memory to share with the clients");
    *fleet = (struct fleet){plan, board, .random = plan->seed};
    for (size_t i = 0; i < plan->clients; i++) {
        if (!start_client(fleet, i, failure))
            return false;
    }
    return true;
}

static bool fail_ended(pid_t pid, int status, struct failure *failure)
{
    if (WIFSIGNALED(status))
        return fail(failure, SYSTEM, "client %d crashed: %s", pid, strsignal(WTERMSIG(status)));
    return fail(failure, SYSTEM, "client %d failed", pid);
}

static bool check_client(struct fleet *fleet, size_t index, struct failure *failure)
{
    struct seat *seat = &fleet->board->seats[index];
    pid_t pid = seat->pid;
    int status;
    if (waitpid(pid, &status, WNOHANG) == pid) {
        seat->pid = 0;
        return (status == 0 && fleet->board->stopping) || fail_ended(pid, status, failure);
    }
    uint64_t progress_ns = seat->progress_ns;
    return MAX(progress_ns, fleet->started_ns[index]) + STALL_S * NS_PER_S > monotonic_ns() ||
           fail(failure, SYSTEM, "client %d has made no progress for %d s", pid, STALL_S);
}

bool fleet_check(struct fleet *fleet, struct failure *failure)
{
    for (size_t i = 0; i < fleet->plan->clients; i++) {
        if (fleet->board->seats[i].pid && !check_client(fleet, i, failure))
            return false;
    }
    return true;
}

bool fleet_is_working(const struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->plan->clients; i++) {
        if (fleet->board->seats[i].progress_ns == 0)
            return false;
    }
    return true;
}

static int kill_client(struct seat *seat)
{
    int status = 0;
    kill(seat->pid, SIGKILL);
    waitpid(seat->pid, &status, 0);
    seat->pid = 0;
    return status;
}

bool fleet_replace_one(struct fleet *fleet, struct failure *failure)
{
    uint32_t count = (uint32_t)fleet->plan->clients;
    uint32_t spared = count / SPARED_ONE_IN;
    size_t index = spared + random_below(&fleet->random, count - spared);
    struct seat *seat = &fleet->board->seats[index];
    /* Spare a client that may be stuck, because killing it would hide that. */
    uint64_t progress_ns = seat->progress_ns;
    if (MAX(progress_ns, fleet->started_ns[index]) + RECENT_NS < monotonic_ns())
        return true;

    pid_t pid = seat->pid;
    int status = kill_client(seat);
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
        return fail_ended(pid, status, failure);
    fleet->kills++;
    return start_client(fleet, index, failure);
}

bool fleet_stop(struct fleet *fleet, struct failure *failure)
{
    fleet->board->stopping = true;
    for (size_t i = 0; i < fleet->plan->clients; i++) {
        while (fleet->board->seats[i].pid) {
            if (!fleet_check(fleet, failure))
                return false;
            usleep(LOOK_INTERVAL_US);
        }
    }
    return true;
}

void fleet_fini(struct fleet *fleet)
{
    if (!fleet->board)
        return;
    for (size_t i = 0; i < fleet->plan->clients; i++) {
        if (fleet->board->seats[i].pid)
            kill_client(&fleet->board->seats[i]);
    }
    munmap(fleet->board, sizeof *fleet->board);
    fleet->board = NULL;
}
