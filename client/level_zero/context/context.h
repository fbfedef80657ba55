/* A Level Zero context: one xpud context, which is opened when something first needs it. */
#pragma once

#include "client/level_zero/device/device.h"

struct _ze_context_handle_t {
    struct handle handle;
    ze_device_handle_t device;
    struct runtime_context *runtime;
    _Atomic(xpud_context *) backing; /* NULL until context_open succeeds, and then constant */
    void *allocations;               /* a tree of <search.h>, which memory/allocation.c keeps */
    /*
     * Set once a job has been lost, so that memory may lack what the job should have written. A
     * program that went on would take that for a result, so all later work of the context fails.
     */
    atomic_bool lost;
};

/* Checks the handles that a call which creates something is given. */
ze_result_t context_check_device(ze_context_handle_t context, ze_device_handle_t device);

/*
 * Makes sure that context->backing is open. The first call asks the daemon, which may start a
 * worker. It fails with ZE_RESULT_ERROR_DEVICE_LOST if the context is lost.
 */
ze_result_t context_open(ze_context_handle_t context);

/* Like result_from_status, but ZE_RESULT_ERROR_DEVICE_LOST also marks the context as lost. */
ze_result_t context_report(ze_context_handle_t context, xpud_status status);

/* Returns ZE_RESULT_ERROR_DEVICE_LOST if the context is lost. It reads one flag. */
ze_result_t context_check_lost(ze_context_handle_t context);
