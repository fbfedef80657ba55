/*
 * A command: what an enqueue call asks for, captured so that it can be submitted later and on any
 * thread. Each kind of command is a larger struct that holds this one. The runtime changes nothing
 * in it but `refs`, so it may be enqueued many times, and be pending in several queues at once.
 *
 * Submitting a command submits its counter waits, calls `run`, and submits its signals.
 */
#pragma once

#include <stdatomic.h>
#include <xpud.h>

#include "client/runtime/migration/migration.h"

/* The most jobs that `run` may submit behind a counter wait, unless the command blocks. */
#define RUNTIME_COMMAND_JOBS 4

/* What must have happened before `run` is called. The command is held until then. */
enum runtime_start {
    RUNTIME_START_ANY_TIME,
    /*
     * The waits of the command, and of those before it in the queue, are over. So `run` may wait
     * for the queue's jobs, or read plain memory, without waiting for the program.
     */
    RUNTIME_START_AFTER_WAITS,
    /* The command's waits are satisfied, and all the jobs before it have ended. */
    RUNTIME_START_AFTER_ALL,
};

/*
 * How a command is ordered with the others of its queue. A queue runs one command after another in
 * any case, but one that is not in order steps aside while it waits for something outside the
 * queue.
 */
enum runtime_order {
    RUNTIME_IN_ORDER,
    RUNTIME_AFTER_EARLIER, /* later commands may pass it */
    RUNTIME_BEFORE_LATER,  /* it may pass earlier commands */
    RUNTIME_ANY_ORDER,
};

/* A counter, and the value that a command waits for or signals. */
struct runtime_counter {
    xpud_counters *set; /* must stay open until the command is destroyed */
    uint32_t index;
    uint64_t value;
};

struct runtime_command {
    atomic_uint refs;
    /* Frees the larger struct. No lock is held. */
    void (*destroy)(struct runtime_command *command);
    /*
     * Submits the command's jobs, if it has any, and gives the last one in `job`. It reports its
     * own failures to the program. May be NULL.
     */
    xpud_status (*run)(struct runtime_command *command, xpud_queue *queue, xpud_event *job);
    /*
     * Is called when the command's jobs have ended or it has failed, before any thread can see its
     * event end. It must not wait for an event. May be NULL.
     */
    void (*ended)(struct runtime_command *command);
    /*
     * Is called just before a failure to submit the command loses the context, while
     * xpud_last_error() has the reason. May be NULL.
     */
    void (*loses_context)(struct runtime_command *command, xpud_status status);

    enum runtime_order order;
    enum runtime_start start;
    /* `run` waits for the queue's jobs, as a copy to plain memory does. It starts after waits. */
    bool blocks;
    struct migration_access access; /* may stay zeros in a driver whose memory never migrates */

    uint32_t wait_count;
    uint32_t signal_count;
    const struct runtime_counter *waits;
    /* These counters fail if the command fails after its enqueue call, or in a lost context. */
    const struct runtime_counter *signals;
};

/* Initialises a command that does nothing, with one reference. */
static inline void runtime_command_init(struct runtime_command *command,
                                        void (*destroy)(struct runtime_command *command))
{
    *command = (struct runtime_command){.refs = 1, .destroy = destroy};
}

static inline struct runtime_command *runtime_command_ref(struct runtime_command *command)
{
    command->refs++;
    return command;
}

/* Accepts NULL. */
static inline void runtime_command_unref(struct runtime_command *command)
{
    if (command && --command->refs == 0)
        command->destroy(command);
}
