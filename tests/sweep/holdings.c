#include "tests/sweep/holdings.h"

#include <dirent.h>
#include <stdio.h>

#include "tests/harness/raw.h"
#include "tests/sweep/board.h"

/* A worker may be exiting, so the counts from /proc below are 0 for a process that has gone. */

static long count_allocations(int pid)
{
    for (size_t i = 0; i < BOARD_ACCOUNTS; i++) {
        if (board->accounts[i].pid == pid)
            return board->accounts[i].live;
    }
    return 0;
}

static long count_descriptors(int pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    long count = 0;
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static long count_mappings(int pid)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "re");
    if (!maps)
        return 0;
    long count = 0;
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "/memfd:xpud") != NULL;
    fclose(maps);
    return count;
}

static void add_process(struct daemon_holdings *holdings, int place, int pid)
{
    holdings->places[place].descriptors += count_descriptors(pid);
    holdings->places[place].mappings += count_mappings(pid);
    holdings->places[place].allocations += count_allocations(pid);
}

struct daemon_holdings holdings_measure(const struct daemon *daemon, int observer)
{
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Reply *reply = raw_call(observer, &RAW_REQUEST(GET_STATUS, get_status, &empty), -1, NULL);
    ck_assert_ptr_null(reply->failure);

    struct daemon_holdings holdings = {.clients = (long)reply->status->n_clients};
    for (size_t i = 0; i < reply->status->n_workers; i++) {
        const Xpud__WorkerStatus *worker = reply->status->workers[i];
        holdings.ledger_bytes += (long)(worker->memory_bytes + worker->pooled_bytes);
        holdings.contexts += worker->contexts;
        if (worker->pid)
            add_process(&holdings, IN_WORKERS, (int)worker->pid);
    }
    message_free(reply);
    add_process(&holdings, IN_LIBRARY, getpid());
    add_process(&holdings, IN_SUPERVISOR, daemon->pid);
    return holdings;
}

static bool is_within(long now, long before, const char *what, const char *where,
                      struct failure *excess)
{
    return now <= before ||
           fail(excess, LIMIT, "%s in %s went from %ld to %ld", what, where, before, now);
}

bool holdings_exceed(const struct daemon_holdings *now, const struct daemon_holdings *before,
                     struct failure *excess)
{
    static const char *const names[PLACE_COUNT] = {"libxpud", "the supervisor", "the workers"};
    bool within =
        is_within(now->ledger_bytes, before->ledger_bytes, "bytes", "the ledger", excess) &&
        is_within(now->clients, before->clients, "clients", "the status", excess) &&
        is_within(now->contexts, before->contexts, "contexts", "the status", excess);
    for (size_t i = 0; within && i < PLACE_COUNT; i++) {
        within = is_within(now->places[i].allocations, before->places[i].allocations, "allocations",
                           names[i], excess) &&
                 is_within(now->places[i].descriptors, before->places[i].descriptors, "descriptors",
                           names[i], excess) &&
                 is_within(now->places[i].mappings, before->places[i].mappings, "mappings",
                           names[i], excess);
    }
    return !within;
}
