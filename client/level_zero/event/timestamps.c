#include "client/level_zero/event/timestamps.h"

#include "client/level_zero/device/clock.h"
#include "proto/base/clock.h"

ze_result_t event_check_timestamps(ze_event_handle_t event)
{
    if (!handle_is(event, HANDLE_EVENT))
        return result_bad_handle();
    if (!event_pool_has_timestamps(event->pool))
        return result_fail(ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
                           "the event's pool was created without kernel timestamps");
    return ZE_RESULT_SUCCESS;
}

/* A command gets its times when it is retired, which may be long after its job has ended. */
static ze_kernel_timestamp_data_t times_of_command(struct runtime_event *command)
{
    if (!command || runtime_event_wait(command, 0) != XPUD_OK)
        return (ze_kernel_timestamp_data_t){0};
    uint64_t offset_ns = clock_offset_ns();
    return (ze_kernel_timestamp_data_t){
        clock_ticks_from_unix_ns((int64_t)(command->times.started_ns + offset_ns)),
        clock_ticks_from_unix_ns((int64_t)(command->times.ended_ns + offset_ns))};
}

static ze_kernel_timestamp_data_t times_of_counter(ze_event_handle_t event)
{
    int64_t started_ns;
    int64_t ended_ns;
    if (xpud_counter_times(event->pool->counters, event->index, &started_ns, &ended_ns) ||
        ended_ns == 0)
        return (ze_kernel_timestamp_data_t){0};
    return (ze_kernel_timestamp_data_t){clock_ticks_from_unix_ns(started_ns),
                                        clock_ticks_from_unix_ns(ended_ns)};
}

ze_kernel_timestamp_result_t event_timestamps(ze_event_handle_t event,
                                              struct runtime_event *signaller)
{
    ze_kernel_timestamp_data_t times =
        event_is_counter_based(event) ? times_of_command(signaller) : times_of_counter(event);
    uint64_t noted_start = event->noted_start;
    if (times.kernelEnd > 0 && noted_start > 0)
        times.kernelStart = noted_start;
    /* Programs take an end that is not after the start for a clock that has wrapped around. */
    if (times.kernelEnd > 0)
        times.kernelEnd = MAX(times.kernelEnd, times.kernelStart + 1);
    return (ze_kernel_timestamp_result_t){.global = times, .context = times};
}

ze_result_t zeEventQueryKernelTimestamp(ze_event_handle_t hEvent,
                                        ze_kernel_timestamp_result_t *dstptr)
{
    ze_result_t result = event_check_timestamps(hEvent);
    if (!result)
        result = dstptr ? zeEventQueryStatus(hEvent) : result_null_pointer();
    if (result)
        return result;
    struct runtime_event *signaller = latest_command_get(&hEvent->signaller);
    *dstptr = event_timestamps(hEvent, signaller);
    runtime_event_unref(signaller);
    return ZE_RESULT_SUCCESS;
}

/* A device has no partitions, so an event has one set of timestamps. */
ze_result_t zeEventQueryTimestampsExp(ze_event_handle_t hEvent, ze_device_handle_t hDevice,
                                      uint32_t *pCount, ze_kernel_timestamp_result_t *pTimestamps)
{
    ze_result_t result = event_check_timestamps(hEvent);
    if (!result)
        result = context_check_device(hEvent->pool->context, hDevice);
    if (result || !pCount)
        return result ? result : result_null_pointer();
    return api_list(1, pCount, pTimestamps) ? zeEventQueryKernelTimestamp(hEvent, pTimestamps)
                                            : ZE_RESULT_SUCCESS;
}

ze_result_t event_query_both_clocks(ze_event_handle_t event, ze_device_handle_t device,
                                    uint32_t *count, struct timestamp_buffers *buffers)
{
    bool wants_times = count && *count > 0 && buffers;
    ze_kernel_timestamp_result_t times = {0};
    ze_result_t result =
        zeEventQueryTimestampsExp(event, device, count, wants_times ? &times : NULL);
    if (result || !wants_times)
        return result;
    if (buffers->ticks)
        *buffers->ticks = times;
    if (buffers->host_ns) {
        /* An event that no command has signalled has zeros by either clock. */
        uint64_t offset_ns = times.global.kernelEnd > 0 ? clock_ticks_to_host_offset() : 0;
        const ze_kernel_timestamp_data_t host = {times.global.kernelStart + offset_ns,
                                                 times.global.kernelEnd + offset_ns};
        *buffers->host_ns = (ze_kernel_timestamp_result_t){.global = host, .context = host};
    }
    return ZE_RESULT_SUCCESS;
}
