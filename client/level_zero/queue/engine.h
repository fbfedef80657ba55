/*
 * An engine runs commands in order. Each command queue and each immediate list has one. It borrows
 * a runtime queue from its context when it has a command to run.
 */
#pragma once

#include "client/level_zero/queue/command.h"

struct engine {
    ze_context_handle_t context; /* a reference */
    uint32_t index;
    bool synchronous;
    struct queue_lease lease; /* its lock is held throughout a submission */
    struct latest_command last;
    ze_event_handle_t last_signal; /* of the last command; only compared, with the lease's lock */
    struct list_command *barrier_part; /* see joint_barrier.h; guarded by the lease's lock */
};

/* The commands of one call, which other threads' commands do not come between. */
struct engine_submission {
    struct engine *engine;
    ze_result_t result;         /* once this is an error, no more commands are taken */
    bool may_block;             /* the caller will wait, and nothing ahead waits for an event */
    struct runtime_event *last; /* a reference */
};

/* Checks the arguments of the call that creates the engine's owner, and initialises it. */
ze_result_t engine_init(struct engine *engine, ze_context_handle_t context,
                        ze_device_handle_t device, const ze_command_queue_desc_t *desc);

/* Commands that are pending still run. */
void engine_fini(struct engine *engine);

/* Locks the engine until engine_end. */
struct engine_submission engine_begin(struct engine *engine);

void engine_add(struct engine_submission *submission, struct list_command *command);

/*
 * Ends the submission, and waits for it if the engine is synchronous. Unless it fails, `last`, if
 * not NULL, gets a reference to the engine's last command, or NULL if it has had none.
 */
ze_result_t engine_end(struct engine_submission *submission, struct runtime_event **last);

/* Waits for all that has been submitted. */
ze_result_t engine_wait(struct engine *engine, uint64_t timeout_ns);
