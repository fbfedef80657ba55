/* A Level Zero context: one xpud context, which is opened when something first needs it. */
#pragma once

#include "client/level_zero/context/queue_pool.h"
#include "client/level_zero/device/device.h"

struct _ze_context_handle_t {
    struct handle handle;
    ze_device_handle_t device;
    /*
     * Is lost once a job is, since memory may then lack what the job should have written. A program
     * that went on would take that for a result, so all later work of the context fails.
     */
    struct runtime_context *runtime;
    _Atomic(char *) loss_reason;     /* libxpud's sentence, or NULL */
    _Atomic(xpud_context *) backing; /* NULL until context_open succeeds, and then constant */
    void *allocations;               /* a tree of <search.h>, which memory/allocation.c keeps */
    struct queue_pool queues;
    atomic_bool has_printed_loss;
    atomic_bool has_printed_shortage;
};

/* Checks the handles that a call which creates something is given. */
ze_result_t context_check_device(ze_context_handle_t context, ze_device_handle_t device);

/*
 * Makes sure that context->backing is open. The first call asks the daemon, which may start a
 * worker. It fails with ZE_RESULT_ERROR_DEVICE_LOST if the context is lost.
 */
ze_result_t context_open(ze_context_handle_t context);

/*
 * Sets aside what copies of plain memory need. Every call that gives the program memory does this,
 * because a copy that found the quota full would fail after its append, and lose the context.
 */
void context_prepare_for_copies(ze_context_handle_t context);

/* Keeps the first xpud_last_error() about a loss, for the threads that meet the loss later. */
void context_keep_loss_reason(ze_context_handle_t context, xpud_status status);

/* Like result_from_status, but ZE_RESULT_ERROR_DEVICE_LOST also marks the context as lost. */
ze_result_t context_report(ze_context_handle_t context, xpud_status status);

/*
 * Returns ZE_RESULT_ERROR_DEVICE_LOST if the context is lost, once its commands have stopped using
 * the program's plain memory. Otherwise it only reads one flag.
 */
ze_result_t context_check_lost(ze_context_handle_t context);
