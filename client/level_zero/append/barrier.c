/* Commands that only wait and signal. Lists run in order, so that is all there is to a barrier. */
#include "client/level_zero/queue/append.h"

ze_result_t zeCommandListAppendBarrier(ze_command_list_handle_t hCommandList,
                                       ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                       ze_event_handle_t *phWaitEvents)
{
    struct append_call call = {hCommandList, hSignalEvent, numWaitEvents, phWaitEvents};
    ze_result_t result = append_check(&call);
    if (result || (!hSignalEvent && numWaitEvents == 0))
        return result;
    return append_empty(&call);
}

ze_result_t zeCommandListAppendMemoryRangesBarrier(ze_command_list_handle_t hCommandList,
                                                   UNUSED uint32_t numRanges,
                                                   const size_t *pRangeSizes, const void **pRanges,
                                                   ze_event_handle_t hSignalEvent,
                                                   uint32_t numWaitEvents,
                                                   ze_event_handle_t *phWaitEvents)
{
    if (!pRangeSizes || !pRanges)
        return result_null_pointer();
    return zeCommandListAppendBarrier(hCommandList, hSignalEvent, numWaitEvents, phWaitEvents);
}

ze_result_t zeCommandListAppendSignalEvent(ze_command_list_handle_t hCommandList,
                                           ze_event_handle_t hEvent)
{
    return hEvent ? zeCommandListAppendBarrier(hCommandList, hEvent, 0, NULL) : result_bad_handle();
}

ze_result_t zeCommandListAppendWaitOnEvents(ze_command_list_handle_t hCommandList,
                                            uint32_t numEvents, ze_event_handle_t *phEvents)
{
    if (!phEvents && numEvents > 0)
        return result_null_pointer();
    return zeCommandListAppendBarrier(hCommandList, NULL, numEvents, phEvents);
}

ze_result_t zeCommandListAppendEventReset(ze_command_list_handle_t hCommandList,
                                          ze_event_handle_t hEvent)
{
    struct append_call call = {.list = hCommandList, .signal = hEvent};
    ze_result_t result = event_check_ordinary(hEvent);
    if (result || (result = append_check(&call)))
        return result;
    hEvent->commands_reset_it = true;
    struct list_command *command = append_new_command(&call, sizeof *command);
    if (command)
        command->signal_counter = event_counter(hEvent, false);
    return append_command(&call, command);
}
