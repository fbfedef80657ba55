/* The CUDA backend's table, and the opening and closing of a device. */
#include <stdlib.h>

#include "daemon/backend/cuda/blocking_copy.h"
#include "daemon/backend/cuda/device.h"
#include "daemon/backend/cuda/discovery.h"
#include "daemon/backend/cuda/memory.h"
#include "daemon/backend/cuda/module.h"
#include "daemon/backend/cuda/queue.h"
#include "daemon/backend/cuda/recording.h"
#include "daemon/backend/cuda/sensors.h"
#include "daemon/backend/cuda/span.h"

/* A stream priority beyond any real one, which the driver clamps to its most urgent. */
#define URGENT_PRIORITY (-100)

static void device_close(struct cuda_device *device)
{
    if (!device)
        return;
    if (device->context) {
        cuda.context_set(device->context);
        cuda_queues_fini(device);
        stamps_fini(&device->stamps);
        cuda_transfer_kernels_fini(&device->transfer);
        if (device->zeroing_stream)
            cuda.stream_destroy(device->zeroing_stream);
    }
    addresses_fini(&device->addresses);
    if (device->context)
        cuda.context_release(device->handle);
    pthread_mutex_destroy(&device->stack_lock);
    free(device);
}

/*
 * Takes the device's primary context. To explain a failure it reads the compute mode afresh,
 * because an administrator can change that at any time.
 */
static bool create_context(struct cuda_device *device, struct failure *failure)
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

static bool device_init(struct cuda_device *device, struct failure *failure)
{
    if (!create_context(device, failure) || !cuda_device_enter(device, failure))
        return false;

    /* A client's allocation waits for zeroing, so that stream outranks those that run kernels. */
    enum cu_result result =
        cuda.stream_create(&device->zeroing_stream, CU_STREAM_NONBLOCKING, URGENT_PRIORITY);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot create a stream");
    return cuda_transfer_kernels_init(&device->transfer, device->handle, failure) &&
           cuda_queues_init(device, failure);
}

static struct cuda_device *device_open(const uint8_t uuid[UUID_BYTES], struct failure *failure)
{
    int handle;
    if (!cuda_find_device(uuid, CUDA_FOR_JOBS, &handle, failure))
        return NULL;
    struct cuda_device *device = malloc(sizeof *device);
    if (!device) {
        fail_no_memory(failure);
        return NULL;
    }
    *device = (struct cuda_device){.handle = handle, .stack_lock = PTHREAD_MUTEX_INITIALIZER};
    device->multiprocessors = cuda_attribute(handle, CU_DEVICE_MULTIPROCESSORS);
    addresses_init(&device->addresses);
    list_init(&device->large_stack_modules);
    list_init(&device->idle_queues);
    if (device_init(device, failure))
        return device;
    device_close(device);
    return NULL;
}

/* ---- The table, which casts the opaque handles of backend.h to this backend's types ---- */

static struct backend_device *backend_device_open(const uint8_t uuid[UUID_BYTES],
                                                  struct failure *failure)
{
    return (struct backend_device *)device_open(uuid, failure);
}

static void backend_device_close(struct backend_device *device)
{
    device_close((struct cuda_device *)device);
}

static bool backend_stamps_pin(struct backend_device *device, struct device_stamps *table,
                               struct failure *failure)
{
    return cuda_stamps_pin((struct cuda_device *)device, table, failure);
}

static bool backend_memory_import(struct backend_device *device, struct backend_memory *memory,
                                  struct failure *failure)
{
    return cuda_memory_import((struct cuda_device *)device, memory, failure);
}

static bool backend_memory_create(struct backend_device *device, struct backend_memory *memory,
                                  int *fd, struct failure *failure)
{
    return cuda_memory_create((struct cuda_device *)device, memory, fd, failure);
}

static bool backend_memory_restore(struct backend_device *device, struct backend_memory *memory,
                                   int fd, struct failure *failure)
{
    return cuda_memory_restore((struct cuda_device *)device, memory, fd, failure);
}

static bool backend_memory_zero(struct backend_device *device, struct backend_memory *memory,
                                struct failure *failure)
{
    return cuda_memory_zero((struct cuda_device *)device, memory, failure);
}

static bool backend_memory_copy(struct backend_device *device, uint64_t destination,
                                uint64_t source, size_t size, struct failure *failure)
{
    return cuda_blocking_copy((struct cuda_device *)device, destination, source, size, failure);
}

static void backend_memory_release(struct backend_device *device, struct backend_memory *memory)
{
    cuda_memory_release((struct cuda_device *)device, memory);
}

static struct backend_module *backend_module_load(struct backend_device *device,
                                                  const struct blob *image, Xpud__Kernel **kernels,
                                                  size_t kernel_count, struct failure *failure)
{
    return (struct backend_module *)cuda_module_load((struct cuda_device *)device, image, kernels,
                                                     kernel_count, failure);
}

static void backend_module_unload(struct backend_device *device, struct backend_module *module)
{
    cuda_module_unload((struct cuda_device *)device, (struct cuda_module *)module);
}

static struct backend_queue *backend_queue_open(struct backend_device *device,
                                                Xpud__Priority priority, struct failure *failure)
{
    return (struct backend_queue *)cuda_queue_open((struct cuda_device *)device, priority, failure);
}

static void backend_queue_close(struct backend_queue *queue)
{
    cuda_queue_close((struct cuda_queue *)queue);
}

static void backend_queue_forget(struct backend_queue *queue)
{
    cuda_queue_forget((struct cuda_queue *)queue);
}

static void backend_queue_flush_output(struct backend_queue *queue)
{
    cuda_queue_flush_output((struct cuda_queue *)queue);
}

static struct backend_recording *backend_recording_open(struct backend_queue *queue,
                                                        struct failure *failure)
{
    return (struct backend_recording *)cuda_recording_open((struct cuda_queue *)queue, failure);
}

static bool backend_recording_add(struct backend_recording *recording,
                                  const struct backend_job *job, struct failure *failure)
{
    return cuda_recording_add((struct cuda_recording *)recording, job, failure);
}

static bool backend_recording_change(struct backend_recording *recording, uint32_t index,
                                     const struct backend_job *job, struct failure *failure)
{
    return cuda_recording_change((struct cuda_recording *)recording, index, job, failure);
}

static void backend_recording_close(struct backend_recording *recording)
{
    cuda_recording_close((struct cuda_recording *)recording);
}

static size_t backend_submit(struct backend_queue *queue, const struct backend_job *jobs,
                             size_t count, Xpud__Timing timing, struct failure *failure)
{
    return cuda_submit((struct cuda_queue *)queue, jobs, count, timing, failure);
}

static enum backend_progress backend_poll(struct backend_queue *queue, struct backend_times *times,
                                          struct failure *failure)
{
    return cuda_poll((struct cuda_queue *)queue, times, failure);
}

static struct backend_sensors *backend_sensors_open(const uint8_t uuid[UUID_BYTES],
                                                    struct failure *failure)
{
    return (struct backend_sensors *)cuda_sensors_open(uuid, failure);
}

static void backend_sensors_read(struct backend_sensors *sensors, struct readings *readings)
{
    cuda_sensors_read((struct cuda_sensors *)sensors, readings);
}

static bool backend_sensors_list_processes(struct backend_sensors *sensors,
                                           struct driver_processes *processes)
{
    return cuda_sensors_list_processes((struct cuda_sensors *)sensors, processes);
}

static void backend_sensors_close(struct backend_sensors *sensors)
{
    cuda_sensors_close((struct cuda_sensors *)sensors);
}

const struct backend xpud_backend = {
    .input = BACKEND_INPUT_PTX,
    .list_devices = cuda_list_devices,
    .compile = cuda_compile,
    .device_open = backend_device_open,
    .device_close = backend_device_close,
    .stamps_pin = backend_stamps_pin,
    .memory_import = backend_memory_import,
    .memory_create = backend_memory_create,
    .memory_restore = backend_memory_restore,
    .memory_zero = backend_memory_zero,
    .memory_copy = backend_memory_copy,
    .memory_release = backend_memory_release,
    .module_load = backend_module_load,
    .module_unload = backend_module_unload,
    .queue_open = backend_queue_open,
    .queue_close = backend_queue_close,
    .queue_forget = backend_queue_forget,
    .queue_flush_output = backend_queue_flush_output,
    .recording_open = backend_recording_open,
    .recording_add = backend_recording_add,
    .recording_change = backend_recording_change,
    .recording_close = backend_recording_close,
    .submit = backend_submit,
    .poll = backend_poll,
    .sensors_open = backend_sensors_open,
    .sensors_read = backend_sensors_read,
    .sensors_list_processes = backend_sensors_list_processes,
    .sensors_close = backend_sensors_close,
};
