#include "tests/sweep/board.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct sweep_board *board;
static struct heap_account *account;
static enum fault_target own_role;

static struct heap_account *choose_account(enum fault_target role)
{
    if (role != TARGET_WORKER)
        return &board->accounts[role == TARGET_SUPERVISOR];
    return &board->accounts[2 + board->workers_started++ % (BOARD_ACCOUNTS - 2)];
}

void board_attach(const char *path, enum fault_target role)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    void *page = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED) {
        perror(path);
        abort();
    }
    close(fd);
    board = page;
    own_role = role;
    account = choose_account(role);
    account->live = 0;
    account->pid = getpid();
}

__attribute__((constructor)) static void attach_daemon(void)
{
    const char *path = getenv(BOARD_VARIABLE);
    if (path && strcmp(program_invocation_short_name, "xpud") == 0)
        board_attach(path, TARGET_SUPERVISOR);
    else if (path && strcmp(program_invocation_short_name, "xpud-worker") == 0)
        board_attach(path, TARGET_WORKER);
}

static bool is_chosen(enum fault_target target, const char *function, const void *caller)
{
    if (!board || !board->armed || board->fault.target != target)
        return false;
    if (board->fault.only[0] && strcmp(board->fault.only, function) != 0)
        return false;
    if (++board->calls != board->fault.nth)
        return false;

    Dl_info object = {0};
    dladdr(caller, &object);
    snprintf(board->fired_at, sizeof board->fired_at, "%s, from %s+%#tx", function,
             object.dli_fname ? basename(object.dli_fname) : "",
             (const char *)caller - (const char *)object.dli_fbase);
    board->fired = true;
    return true;
}

bool board_fails_allocation(const char *function, const void *caller)
{
    if (!is_chosen(own_role, function, caller))
        return false;
    errno = ENOMEM;
    return true;
}

bool board_fails_backend_call(const char *function, const void *caller)
{
    return is_chosen(TARGET_BACKEND, function, caller);
}

void board_count_live(long change)
{
    if (account)
        account->live += change;
}
