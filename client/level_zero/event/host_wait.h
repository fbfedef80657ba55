/* How the host waits for anything: an event, a fence, a command queue or an immediate list. */
#pragma once

#include "client/level_zero/context/context.h"

/* Waits for `subject`, and returns XPUD_ERROR_NOT_READY after the timeout. */
typedef xpud_status host_wait_fn(void *subject, uint64_t timeout_ns);

/*
 * Calls `wait` until it is satisfied or the time is over, and writes what kernels have printed.
 * Returns ZE_RESULT_ERROR_DEVICE_LOST if the context has lost any job, since what the caller waits
 * for may then never come.
 */
ze_result_t host_wait(ze_context_handle_t context, host_wait_fn *wait, void *subject,
                      uint64_t timeout_ns);

/* The same for the end of a command, which may be NULL. It drops the caller's reference. */
ze_result_t host_wait_for_command(ze_context_handle_t context, struct runtime_event *command,
                                  uint64_t timeout_ns);
