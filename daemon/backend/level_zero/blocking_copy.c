#include "daemon/backend/level_zero/blocking_copy.h"

#include "daemon/backend/level_zero/device.h"
#include "proto/base/util.h"

static bool copy_and_wait(ze_command_list_handle_t list, ze_event_handle_t done,
                          uint64_t destination, uint64_t source, size_t size,
                          struct failure *failure)
{
    ze_result_t result = zeCommandListAppendMemoryCopy(
        list, address_to_pointer(destination), address_to_pointer(source), size, done, 0, NULL);
    if (result == ZE_RESULT_SUCCESS)
        result = zeEventHostSynchronize(done, UINT64_MAX);
    return api_check(result, "copy to or from the device", failure);
}

bool level_zero_blocking_copy(struct level_zero_device *device, uint64_t destination,
                              uint64_t source, size_t size, struct failure *failure)
{
    const struct level_zero_context *context = &device->context;
    ze_command_list_handle_t list = level_zero_context_new_immediate_list(
        context, &context->copy, ZE_COMMAND_QUEUE_PRIORITY_NORMAL, failure);
    ze_event_pool_handle_t pool =
        list ? level_zero_context_new_event_pool(context, 1, failure) : NULL;
    ze_event_handle_t done = pool ? level_zero_context_new_event(pool, 0, failure) : NULL;
    bool written = done && copy_and_wait(list, done, destination, source, size, failure);
    if (!written && failure->code == XPUD__CODE__DEVICE_FAULT)
        return false; /* The worker exits, and a lost device may block any further call. */
    if (list)
        zeCommandListDestroy(list);
    if (done)
        zeEventDestroy(done);
    if (pool)
        zeEventPoolDestroy(pool);
    return written;
}
