#include "client/level_zero/event/host_wait.h"

/* How often a long wait looks for a lost job in the context's other queues. */
#define CHECK_EVERY_NS (100 * NS_PER_MS)

/*
 * Linux wakes a sleeper up to this late, and a timeout is the most that a call may take. So a wait
 * polls through the end of its time, though never through more than a small share of it.
 */
#define WAKEUP_DELAY_NS (250 * NS_PER_US)
#define POLLED_SHARE 16

ze_result_t host_wait(ze_context_handle_t context, host_wait_fn *wait, void *subject,
                      uint64_t timeout_ns)
{
    uint64_t started_ns = timeout_ns > 0 ? monotonic_ns() : 0;
    uint64_t polled_ns = MIN(timeout_ns / POLLED_SHARE, WAKEUP_DELAY_NS);
    for (uint64_t left_ns = timeout_ns;;) {
        xpud_status status = wait(subject, MIN(left_ns - MIN(left_ns, polled_ns), CHECK_EVERY_NS));
        runtime_context_poll(context->runtime);
        if (status != XPUD_OK && status != XPUD_ERROR_NOT_READY)
            runtime_context_lose(context->runtime, status);
        ze_result_t result = context_check_lost(context);
        if (result || status == XPUD_OK)
            return result;
        if (left_ns > 0)
            left_ns = timeout_ns - MIN(monotonic_ns() - started_ns, timeout_ns);
        if (left_ns == 0)
            return ZE_RESULT_NOT_READY;
    }
}

static xpud_status wait_for_command(void *command, uint64_t timeout_ns)
{
    return command ? runtime_event_wait(command, timeout_ns) : XPUD_OK;
}

ze_result_t host_wait_for_command(ze_context_handle_t context, struct runtime_event *command,
                                  uint64_t timeout_ns)
{
    ze_result_t result = host_wait(context, wait_for_command, command, timeout_ns);
    runtime_event_unref(command);
    return result;
}
