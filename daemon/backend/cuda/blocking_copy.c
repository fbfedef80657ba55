#include "daemon/backend/cuda/blocking_copy.h"

#include "daemon/backend/cuda/device.h"
#include "proto/base/text.h"

bool cuda_blocking_copy(struct cuda_device *device, uint64_t destination, uint64_t source,
                        size_t size, struct failure *failure)
{
    if (!cuda_device_enter(device, failure))
        return false;
    struct cu_event *done;
    enum cu_result result = cuda.event_create(&done, CU_EVENT_SLEEPING | CU_EVENT_UNTIMED);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot create an event");
    result = cuda.copy(destination, source, size, device->zeroing_stream);
    if (result == CU_OK)
        result = cuda.event_record(done, device->zeroing_stream);
    if (result == CU_OK)
        result = cuda.event_wait(done);
    cuda.event_destroy(done);
    return result == CU_OK || fail_cuda(failure, result, "cannot copy %s to or from the device",
                                        text_bytes(size).text);
}
