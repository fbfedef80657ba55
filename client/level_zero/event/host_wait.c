#include "client/level_zero/event/host_wait.h"

/* How often a long wait looks for a lost job in the context's other queues. */
#define CHECK_EVERY_NS (100 * NS_PER_MS)

ze_result_t host_wait(ze_context_handle_t context, host_wait_fn *wait, void *subject,
                      uint64_t timeout_ns)
{
    uint64_t started_ns = timeout_ns > CHECK_EVERY_NS ? monotonic_ns() : 0;
    for (uint64_t left_ns = timeout_ns;;) {
        xpud_status status = wait(subject, MIN(left_ns, CHECK_EVERY_NS));
        runtime_context_poll(context->runtime);
        if (status != XPUD_OK && status != XPUD_ERROR_NOT_READY)
            runtime_context_lose(context->runtime, status);
        ze_result_t result = context_check_lost(context);
        if (result || status == XPUD_OK)
            return result;
        if (left_ns <= CHECK_EVERY_NS)
            return ZE_RESULT_NOT_READY;
        left_ns = timeout_ns - MIN(monotonic_ns() - started_ns, timeout_ns);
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
