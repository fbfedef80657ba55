#include "daemon/supervisor/lifecycle/next_process.h"

#include <sys/mman.h>

#include "daemon/ipc/start_fds.h"
#include "daemon/supervisor/queues/journal_reader.h"
#include "daemon/supervisor/recovery/worker_exit.h"
#include "daemon/supervisor/tenants/seats.h"

#define WORKER_PROGRAM "libexec/xpud/xpud-worker"

/* The process has been asked nothing, so it can only be saying why it exits. */
static void on_report(void *owner, void *message, UNUSED struct fd_list *fds)
{
    Xpud__Report *report = message;
    if (report->failure)
        worker_note_failed_early_start(owner, report->failure->message);
    message_free(report);
    next_process_discard(owner);
}

static void on_closed(void *owner, UNUSED const struct failure *why)
{
    next_process_discard(owner);
}

static void on_exited(void *owner, UNUSED const struct child_exit *exit)
{
    struct worker *worker = owner;
    worker->next.child = NULL;
    channel_receive_pending(worker->next.channel);
    next_process_discard(worker);
}

bool next_process_launch(struct worker *worker, struct failure *failure)
{
    static const struct channel_ops ops = {
        .format = REPORT_FORMAT,
        .received = on_report,
        .closed = on_closed,
    };
    const struct child_spec spec = {
        .program = WORKER_PROGRAM,
        .args = (const char *[]){worker->device->driver->name, worker->tenant->cache_dir, NULL},
        .confinement = worker_confinement(worker),
        .output = worker_output_source(worker),
        .exited = on_exited,
        .owner = worker,
    };
    struct next_process *next = &worker->next;
    int fds[START_FD_COUNT] = {-1, -1, -1};
    fds[START_FD_JOURNAL] = journal_reader_open(&next->journal, failure);
    if (fds[START_FD_JOURNAL] >= 0 &&
        tenant_add_seat(worker->tenant, worker->device, &fds[START_FD_SEAT], failure))
        next->child =
            child_spawn_connected(&worker->services->loop, &spec, &ops, &next->channel, failure);
    if (next->child) {
        Xpud__Command command = XPUD__COMMAND__INIT;
        command.body_case = XPUD__COMMAND__BODY_START;
        command.start = &worker->device->description;
        channel_send(next->channel, &command.base, fds, START_FD_COUNT);
    } else {
        next_process_discard(worker);
    }
    for (size_t i = 0; i < START_FD_COUNT; i++)
        close_fd(&fds[i]);
    return next->child != NULL;
}

void next_process_launch_early(struct worker *worker)
{
    struct failure ignored; /* the usual start follows */
    if (worker->started && worker->contexts.count > 0 && !worker->services->stopping &&
        !worker->device->description.exclusive && !worker_would_back_off(worker))
        next_process_launch(worker, &ignored);
}

void next_process_discard(struct worker *worker)
{
    struct next_process *next = &worker->next;
    if (next->child) {
        child_kill(next->child);
        child_abandon(next->child);
    }
    channel_free(next->channel);
    if (next->journal.memory)
        munmap(next->journal.memory, sizeof *next->journal.memory);
    *next = (struct next_process){0};
}
