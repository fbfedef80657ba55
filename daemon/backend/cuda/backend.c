/* The CUDA backend's table, and the opening and closing of a device. */
#include <stdlib.h>

#include "daemon/backend/cuda/device.h"
#include "daemon/backend/cuda/discovery.h"
#include "daemon/backend/cuda/memory.h"
#include "daemon/backend/cuda/module.h"
#include "daemon/backend/cuda/queue.h"
#include "daemon/backend/cuda/recording.h"
#include "daemon/backend/cuda/sensors.h"
#include "daemon/backend/cuda/span.h"
#include "daemon/backend/cuda/upload.h"

/* The driver clamps this to the most urgent priority that it has. */
#define URGENT_PRIORITY (-100)

static void device_close(struct backend_device *device)
{
    if (!device)
        return;
    if (device->context) {
        cuda.context_set(device->context);
        cuda_queues_fini(device);
        stamps_fini(&device->stamps);
        transfer_kernels_fini(&device->transfer);
        if (device->zeroing_stream)
            cuda.stream_destroy(device->zeroing_stream);
    }
    addresses_fini(&device->addresses);
    if (device->context)
        cuda.context_release(device->handle);
    pthread_mutex_destroy(&device->stack_lock);
    free(device);
}

/* The compute mode is read again, because an administrator can change it at any time. */
static bool create_context(struct backend_device *device, struct failure *failure)
{
    struct cu_context *context;
    enum cu_result result = cuda.context_retain(&context, device->handle);
    if (result == CU_OK) {
        device->context = context;
        return true;
    }
    if (!cuda_check_permitted(device->handle, failure)) {
        failure_prefix(failure, "cannot use the GPU");
        return false;
    }
    if ((result == CU_DEVICE_UNAVAILABLE || result == CU_INVALID_DEVICE) &&
        cuda_attribute(device->handle, CU_DEVICE_COMPUTE_MODE) == CU_COMPUTE_MODE_EXCLUSIVE)
        return fail(failure, NOT_AVAILABLE,
                    "another process is using the GPU, whose compute mode is 'exclusive process'");
    return fail_cuda(failure, result, "cannot create a context");
}

static bool device_init(struct backend_device *device, struct failure *failure)
{
    if (!create_context(device, failure) || !cuda_device_enter(device, failure))
        return false;

    /* Zeroing delays a client's allocation, so it goes before the blocks of running kernels. */
    enum cu_result result =
        cuda.stream_create(&device->zeroing_stream, CU_STREAM_NONBLOCKING, URGENT_PRIORITY);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot create a stream");
    return transfer_kernels_init(&device->transfer, device->handle, failure) &&
           cuda_queues_init(device, failure);
}

static struct backend_device *device_open(const uint8_t uuid[UUID_BYTES], struct failure *failure)
{
    int handle;
    if (!cuda_find_device(uuid, CUDA_FOR_JOBS, &handle, failure))
        return NULL;
    struct backend_device *device = malloc(sizeof *device);
    if (!device) {
        fail_no_memory(failure);
        return NULL;
    }
    *device = (struct backend_device){.handle = handle, .stack_lock = PTHREAD_MUTEX_INITIALIZER};
    addresses_init(&device->addresses);
    list_init(&device->deep_modules);
    list_init(&device->idle_queues);
    if (device_init(device, failure))
        return device;
    device_close(device);
    return NULL;
}

const struct backend xpud_backend = {
    .input = BACKEND_INPUT_PTX,
    .list_devices = cuda_list_devices,
    .compile = cuda_compile,
    .device_open = device_open,
    .device_close = device_close,
    .stamps_pin = cuda_stamps_pin,
    .memory_import = cuda_memory_import,
    .memory_create = cuda_memory_create,
    .memory_restore = cuda_memory_restore,
    .memory_zero = cuda_memory_zero,
    .memory_write = cuda_upload,
    .memory_release = cuda_memory_release,
    .module_load = cuda_module_load,
    .module_unload = cuda_module_unload,
    .queue_open = cuda_queue_open,
    .queue_close = cuda_queue_close,
    .queue_forget = cuda_queue_forget,
    .queue_flush_output = cuda_queue_flush_output,
    .recording_open = cuda_recording_open,
    .recording_add = cuda_recording_add,
    .recording_change = cuda_recording_change,
    .recording_close = cuda_recording_close,
    .submit = cuda_submit,
    .poll = cuda_poll,
    .sensors_open = cuda_sensors_open,
    .sensors_read = cuda_sensors_read,
    .sensors_close = cuda_sensors_close,
};
