/*
 * A tenant's use of a device, and the process that carries it out. The object outlives its
 * processes: when one dies, the next is given the same slabs, modules, contexts and queues.
 *
 * Commands are never held back. They wait in the socket while a process starts or is restored,
 * and those that it has not answered when it dies are failed then.
 */
#pragma once

#include "daemon/ipc/journal.h"
#include "daemon/log/log.h"
#include "daemon/supervisor/base/services.h"
#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/process/child.h"
#include "daemon/supervisor/process/child_output.h"
#include "daemon/supervisor/sandbox/sandbox.h"
#include "daemon/supervisor/tenants/share.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/supervisor/workers/worker_table.h"

struct call;

struct answer {
    const struct failure *failure; /* NULL on success; DEVICE_FAULT if the process died */
    Xpud__Report **report;         /* on success; set it to NULL to keep the report */
    bool fatal;                    /* the process died while carrying out this command */
    struct fd_list *fds;           /* on success */
};

typedef void call_done_fn(struct call *call, const struct answer *answer);

/* A request, slab or module with which this many processes have died in a row is given up. */
#define FATAL_ATTEMPTS 3

/* A command that awaits its answer. It is part of its caller, so making one cannot fail. */
struct call {
    struct list link;
    uint64_t id;
    call_done_fn *done;
};

enum worker_role {
    WORKER_OPEN,      /* new contexts come here */
    WORKER_CLOSED,    /* takes no new context, and ends with those that it has */
    WORKER_DEDICATED, /* serves one context, which asked for a worker of its own */
    WORKER_PRIVATE,   /* serves the contexts of one client process */
};

/* The ring in which a worker's process records the jobs that have ended. */
struct worker_journal {
    struct journal_memory *memory; /* NULL while the worker has no process */
    struct ring ring;
};

/* See lifecycle/next_process.h. */
struct next_process {
    struct child *child; /* NULL if there is none */
    struct channel *channel;
    struct worker_journal journal;
};

struct worker {
    struct services *services;
    struct worker_table *table;
    struct list link;
    struct device *device;
    struct tenant *tenant;
    struct share *share;
    enum worker_role role;

    struct map contexts; /* by id, with those that are closing */
    struct list slabs;
    uint64_t pool_bytes; /* of the slabs that are pooled, or being scrubbed for that */
    struct map modules;  /* by id */
    uint64_t unused_since_ms;
    uint64_t job_count;
    uint64_t restart_count;

    struct child *child;     /* NULL while it has no process */
    struct channel *channel; /* NULL also while the process is dying */
    struct worker_journal journal;
    struct next_process next;
    bool started;        /* the process has opened its device */
    bool launched_early; /* the process was launched while the last one was still ending */
    bool exit_expected;
    bool retiring;           /* see evacuation.h */
    size_t pending_releases; /* unanswered requests to release a context, while retiring */
    struct list calls;
    uint64_t last_call_id;
    struct call start_call;
    struct call ping_call;
    bool pinging;
    uint64_t heard_ms;
    bool paused;  /* the process has been told to start no job; see tenants/residence.h */
    bool pausing; /* `pause_call` awaits its answer */
    struct call pause_call;
    struct call copy_call; /* for room/steps.c */

    struct failure exit_reason; /* why the process is ending; its code is OK until that is known */
    bool exit_is_hang;          /* exit_reason is a driver call that did not return */
    struct failure loss;        /* why the last process ended, as clients are told */
    unsigned recent_deaths;     /* deaths with no long healthy run in between */
    unsigned early_deaths;      /* processes in a row that died before they had opened the device */
    bool checks_device;         /* see recovery/device_check.h */
    bool hung;                  /* a driver call hung, and no worker has opened the device since */
    uint64_t started_ms;
    uint64_t next_start_ms;
    uint64_t last_fault_ms;
};

/* Creates the record of a worker. worker_ensure_running launches its process. */
struct worker *worker_new(struct worker_table *table, struct device *device, struct tenant *tenant,
                          enum worker_role role, struct failure *failure);
void worker_free(struct worker *worker);

/*
 * Sends a command, with `fd` unless that is -1. `done` runs exactly once, and before this returns
 * if the worker has no process.
 */
void worker_call(struct worker *worker, struct call *call, Xpud__Command *command, int fd,
                 call_done_fn *done);

void worker_call_with_fds(struct worker *worker, struct call *call, Xpud__Command *command,
                          const int *fds, size_t fd_count, call_done_fn *done);

/*
 * As worker_call, for a command that cannot be refused and that only later commands depend on. If
 * the worker has started and answered everything so far, `done` runs at once, with no report.
 */
void worker_call_or_post(struct worker *worker, struct call *call, Xpud__Command *command,
                         call_done_fn *done);

/* As worker_call, for the commands that only name a slab or module. */
void worker_call_on_resource(struct worker *worker, struct call *call, Xpud__Command__BodyCase verb,
                             uint64_t resource, call_done_fn *done);

void worker_ping(struct worker *worker, struct call *call, call_done_fn *done);

/* Tells the process to start no job. `done` is NULL, or runs once the running ones have ended. */
void worker_pause(struct worker *worker, bool only_if_idle, call_done_fn *done);
void worker_unpause(struct worker *worker);

/* Returns how the worker's process and its compilers are confined. */
struct confinement worker_confinement(const struct worker *worker);

/* Whose name the log puts on the output of the worker's process and of its compilers. */
struct child_output_source worker_output_source(const struct worker *worker);

/* Describes the worker for log_about. `failure` may be NULL. */
struct log_subject worker_subject(const struct worker *worker, const struct failure *failure);

/* Removes and returns the unanswered call with this id, or returns NULL. */
struct call *worker_take_call(struct worker *worker, uint64_t id);

/* Sends a command whose answer does not matter. */
void worker_post(struct worker *worker, const Xpud__Command *command);

/* Whether this answer to a restoring command means that its slab or module must be given up. */
bool worker_restore_has_failed(const struct worker *worker, const struct answer *answer,
                               unsigned *deaths);

void worker_drain(struct worker *worker);
void worker_kill(struct worker *worker, const struct failure *why);
