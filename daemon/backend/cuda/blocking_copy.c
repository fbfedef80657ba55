#include "daemon/backend/cuda/blocking_copy.h"

#include "daemon/backend/cuda/device.h"
#include "proto/base/text.h"

/* Waiting on the stream would spin, and would include what other threads add meanwhile. */
static enum cu_result await(const struct cuda_device *device, struct cu_event *done,
                            enum cu_result started)
{
    enum cu_result result = started;
    if (result == CU_OK)
        result = cuda.event_record(done, device->zeroing_stream);
    if (result == CU_OK)
        result = cuda.event_wait(done);
    cuda.event_destroy(done);
    return result;
}

/* The event comes first, so that no work starts which could not be waited for. */
static bool prepare(struct cuda_device *device, struct cu_event **done, struct failure *failure)
{
    if (!cuda_device_enter(device, failure))
        return false;
    enum cu_result result = cuda.event_create(done, CU_EVENT_SLEEPING | CU_EVENT_UNTIMED);
    return result == CU_OK || fail_cuda(failure, result, "cannot create an event");
}

bool cuda_blocking_copy(struct cuda_device *device, uint64_t destination, uint64_t source,
                        size_t size, struct failure *failure)
{
    struct cu_event *done = NULL;
    if (!prepare(device, &done, failure))
        return false;
    enum cu_result result =
        await(device, done, cuda.copy(destination, source, size, device->zeroing_stream));
    return result == CU_OK || fail_cuda(failure, result, "cannot copy %s to or from the device",
                                        text_bytes(size).text);
}

bool cuda_blocking_zero(struct cuda_device *device, uint64_t address, size_t size,
                        struct failure *failure)
{
    struct cu_event *done = NULL;
    if (!prepare(device, &done, failure))
        return false;
    enum cu_result result = await(
        device, done, cuda.set32(address, 0, size / sizeof(uint32_t), device->zeroing_stream));
    return result == CU_OK ||
           fail_cuda(failure, result, "cannot zero %s of device memory", text_bytes(size).text);
}
