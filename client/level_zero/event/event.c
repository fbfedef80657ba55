#include "client/level_zero/event/event.h"

#include <stdlib.h>

#include "client/level_zero/event/host_wait.h"

#define KNOWN_SCOPES \
    (ZE_EVENT_SCOPE_FLAG_SUBDEVICE | ZE_EVENT_SCOPE_FLAG_DEVICE | ZE_EVENT_SCOPE_FLAG_HOST)

static void event_destroy(struct handle *handle)
{
    ze_event_handle_t event = CONTAINER_OF(handle, struct _ze_event_handle_t, handle);
    latest_command_set(&event->signaller, NULL);
    latest_command_set(&event->joint_barrier, NULL);
    handle_unref(event->pool);
    free(event);
}

ze_result_t zeEventCreate(ze_event_pool_handle_t hEventPool, const ze_event_desc_t *desc,
                          ze_event_handle_t *phEvent)
{
    if (!handle_is(hEventPool, HANDLE_EVENT_POOL))
        return result_bad_handle();
    if (!desc || !phEvent)
        return result_null_pointer();
    if ((desc->signal | desc->wait) & ~KNOWN_SCOPES)
        return result_fail(ZE_RESULT_ERROR_INVALID_ENUMERATION, "unknown event scope flags");
    if (desc->index >= hEventPool->count)
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, "a pool of %u events has no index %u",
                           hEventPool->count, desc->index);
    /* An earlier event may have had the index. In an imported pool, it is another process's. */
    if (hEventPool->counters && !hEventPool->imported) {
        xpud_status status = xpud_counter_set(hEventPool->counters, desc->index, 0);
        if (status != XPUD_OK)
            return context_report(hEventPool->context, status);
    }
    ze_event_handle_t event = calloc(1, sizeof *event);
    if (!event)
        return result_no_memory();
    handle_init(&event->handle, HANDLE_EVENT, event_destroy);
    event->pool = handle_ref(hEventPool);
    event->index = desc->index;
    event->signal_scope = desc->signal;
    event->wait_scope = desc->wait;
    event->signaller = LATEST_COMMAND_NONE;
    event->joint_barrier = LATEST_COMMAND_NONE;
    *phEvent = event;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventDestroy(ze_event_handle_t hEvent)
{
    return handle_release(hEvent, HANDLE_EVENT);
}

ze_result_t zeEventGetEventPool(ze_event_handle_t hEvent, ze_event_pool_handle_t *phEventPool)
{
    return HANDLE_ANSWER(hEvent, HANDLE_EVENT, phEventPool, hEvent->pool);
}

ze_result_t zeEventGetSignalScope(ze_event_handle_t hEvent, ze_event_scope_flags_t *pSignalScope)
{
    return HANDLE_ANSWER(hEvent, HANDLE_EVENT, pSignalScope, hEvent->signal_scope);
}

ze_result_t zeEventGetWaitScope(ze_event_handle_t hEvent, ze_event_scope_flags_t *pWaitScope)
{
    return HANDLE_ANSWER(hEvent, HANDLE_EVENT, pWaitScope, hEvent->wait_scope);
}

/* ---- The host's signals and waits ---- */

ze_result_t event_check_ordinary(ze_event_handle_t event)
{
    if (!handle_is(event, HANDLE_EVENT))
        return result_bad_handle();
    if (event_is_counter_based(event))
        return result_fail(ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
                           "a counter-based event cannot be reset, or signalled by the host");
    return ZE_RESULT_SUCCESS;
}

static ze_result_t set_from_host(ze_event_handle_t event, bool signalled)
{
    ze_result_t result = event_check_ordinary(event);
    if (result)
        return result;
    ze_event_pool_handle_t pool = event->pool;
    event->noted_start = 0;
    event->signalling_engine = NULL;
    return context_report(pool->context, xpud_counter_set(pool->counters, event->index, signalled));
}

ze_result_t zeEventHostSignal(ze_event_handle_t hEvent)
{
    return set_from_host(hEvent, true);
}

ze_result_t zeEventHostReset(ze_event_handle_t hEvent)
{
    return set_from_host(hEvent, false);
}

static xpud_status wait_for_signal(void *subject, uint64_t timeout_ns)
{
    ze_event_handle_t event = subject;
    return xpud_counter_wait(event->pool->counters, event->index, 1, timeout_ns);
}

ze_result_t zeEventHostSynchronize(ze_event_handle_t hEvent, uint64_t timeout)
{
    if (!handle_is(hEvent, HANDLE_EVENT))
        return result_bad_handle();
    ze_context_handle_t context = hEvent->pool->context;
    if (event_is_counter_based(hEvent))
        return host_wait_for_command(context, latest_command_get(&hEvent->signaller), timeout);
    return host_wait(context, wait_for_signal, hEvent, timeout);
}

ze_result_t zeEventQueryStatus(ze_event_handle_t hEvent)
{
    return zeEventHostSynchronize(hEvent, 0);
}
