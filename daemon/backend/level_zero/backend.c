/* The Level Zero backend's table, and the opening and closing of a device. */
#include <stdlib.h>

#include "daemon/backend/left_out.h"
#include "daemon/backend/level_zero/blocking_copy.h"
#include "daemon/backend/level_zero/description.h"
#include "daemon/backend/level_zero/device.h"
#include "daemon/backend/level_zero/module.h"
#include "daemon/backend/level_zero/queue.h"
#include "daemon/backend/level_zero/recording.h"
#include "daemon/backend/level_zero/sensors.h"
#include "daemon/backend/placement_extension.h"

static bool find_uses_host_memory(const struct found_device *device, Xpud__Device *message,
                                  struct failure *failure)
{
    if (!(device->properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED))
        return true;
    struct level_zero_context context;
    struct level_zero_allocator allocator;
    if (!level_zero_context_init(&context, device, failure))
        return false;
    bool probed = allocator_init(&allocator, &context, failure);
    message->uses_host_memory = probed && allocator_maps_imports(&allocator);
    allocator_fini(&allocator);
    level_zero_context_fini(&context);
    return probed;
}

/* A device that cannot be described is left out with its sub-devices, and the rest are listed. */
static bool list_devices(backend_device_fn *found, void *data, struct failure *failure)
{
    size_t count;
    const struct found_device *devices = discovery_list(&count, failure);
    if (!devices)
        return false;
    const struct found_device *last_root = NULL;
    failure->code = XPUD__CODE__OK;
    for (const struct found_device *device = devices; device < devices + count; device++) {
        if (device->parent && device->parent != last_root)
            continue;
        struct level_zero_description description;
        struct failure reason;
        if (!description_init(&description, device, &reason) ||
            !find_uses_host_memory(device, &description.record.device, &reason)) {
            failure_prefix(&reason, "left out %s", device->properties.name);
            left_out_add(failure, &reason);
            continue;
        }
        description.record.device.moves_memory =
            api_has_extension(device->driver, PLACEMENT_EXTENSION_NAME);
        found(&description.record.device, data);
        if (!device->parent)
            last_root = device;
    }
    return last_root != NULL;
}

static bool compile(const uint8_t uuid[UUID_BYTES], const struct blob *input, struct blob *image,
                    char **log, struct failure *failure)
{
    *log = NULL;
    const struct found_device *device = discovery_find(uuid, failure);
    struct level_zero_context context;
    if (!device || !level_zero_context_init(&context, device, failure))
        return false;
    bool compiled = level_zero_module_compile(&context, input, image, log, failure);
    level_zero_context_fini(&context);
    return compiled;
}

static void device_close(struct level_zero_device *device)
{
    if (!device)
        return;
    loss_detector_fini(&device->loss_detector);
    level_zero_queue_free_closed(device);
    zeroing_fini(&device->zeroing);
    allocator_fini(&device->allocator);
    level_zero_context_fini(&device->context);
    free(device);
}

/* Opens and closes a queue. Closed queues are reused, so the first client finds one ready. */
static bool prepare_queue(struct level_zero_device *device, struct failure *failure)
{
    struct level_zero_queue *queue =
        level_zero_queue_open(device, XPUD__PRIORITY__PRIORITY_NORMAL, failure);
    level_zero_queue_close(queue);
    return queue != NULL;
}

static struct level_zero_device *device_open(const uint8_t uuid[UUID_BYTES],
                                             struct failure *failure)
{
    const struct found_device *found = discovery_find(uuid, failure);
    if (!found)
        return NULL;
    struct level_zero_device *device = calloc(1, sizeof *device);
    if (!device) {
        fail_no_memory(failure);
        return NULL;
    }
    list_init(&device->closed_queues);
    level_zero_timeline_init(&device->timeline, found);
    zeroing_init(&device->zeroing, device);
    loss_detector_init(&device->loss_detector, &device->context);
    if (!level_zero_context_init(&device->context, found, failure) ||
        !allocator_init(&device->allocator, &device->context, failure) ||
        !prepare_queue(device, failure)) {
        device_close(device);
        return NULL;
    }
    return device;
}

/* ---- The table, which casts the opaque handles of backend.h to this backend's types ---- */

static struct backend_device *backend_device_open(const uint8_t uuid[UUID_BYTES],
                                                  struct failure *failure)
{
    return (struct backend_device *)device_open(uuid, failure);
}

static void backend_device_close(struct backend_device *device)
{
    device_close((struct level_zero_device *)device);
}

static bool backend_memory_import(struct backend_device *handle, struct backend_memory *memory,
                                  struct failure *failure)
{
    struct level_zero_device *device = (struct level_zero_device *)handle;
    return allocator_import(&device->allocator, memory, failure);
}

/*
 * Intel's driver gives no descriptor. A dma-buf would keep the contents alive, but the next worker
 * could not import it at the same address.
 */
static bool backend_memory_create(struct backend_device *handle, struct backend_memory *memory,
                                  int *fd, struct failure *failure)
{
    struct level_zero_device *device = (struct level_zero_device *)handle;
    *fd = -1;
    if (device->allocator.places_memory)
        return allocator_place(&device->allocator, memory, fd, failure);
    return allocator_create(&device->allocator, memory, failure);
}

static bool backend_memory_restore(struct backend_device *handle, struct backend_memory *memory,
                                   int fd, struct failure *failure)
{
    struct level_zero_device *device = (struct level_zero_device *)handle;
    if (device->allocator.places_memory)
        return allocator_place(&device->allocator, memory, &fd, failure);
    return fail(failure, MEMORY_LOST,
                "Level Zero device memory ends with the process that made it");
}

static bool backend_memory_zero(struct backend_device *handle, struct backend_memory *memory,
                                struct failure *failure)
{
    struct level_zero_device *device = (struct level_zero_device *)handle;
    /* Zero the whole allocation, because a kernel's stray read can reach the padding too. */
    const struct device_allocation *allocation = memory->state;
    return zeroing_run(&device->zeroing, (uintptr_t)allocation->start, allocation->size, failure);
}

static bool backend_memory_copy(struct backend_device *device, uint64_t destination,
                                uint64_t source, size_t size, struct failure *failure)
{
    return level_zero_blocking_copy((struct level_zero_device *)device, destination, source, size,
                                    failure);
}

static void backend_memory_release(struct backend_device *handle, struct backend_memory *memory)
{
    struct level_zero_device *device = (struct level_zero_device *)handle;
    allocator_release(&device->allocator, memory);
}

static struct backend_module *backend_module_load(struct backend_device *handle,
                                                  const struct blob *image, Xpud__Kernel **kernels,
                                                  size_t kernel_count, struct failure *failure)
{
    struct level_zero_device *device = (struct level_zero_device *)handle;
    return (struct backend_module *)level_zero_module_new(&device->context, image, kernels,
                                                          kernel_count, failure);
}

static void backend_module_unload(UNUSED struct backend_device *device,
                                  struct backend_module *module)
{
    level_zero_module_free((struct level_zero_module *)module);
}

static struct backend_queue *backend_queue_open(struct backend_device *device,
                                                Xpud__Priority priority, struct failure *failure)
{
    return (struct backend_queue *)level_zero_queue_open((struct level_zero_device *)device,
                                                         priority, failure);
}

static void backend_queue_close(struct backend_queue *queue)
{
    level_zero_queue_close((struct level_zero_queue *)queue);
}

static void backend_queue_flush_output(struct backend_queue *queue)
{
    level_zero_queue_flush_output((struct level_zero_queue *)queue);
}

static struct backend_recording *backend_recording_open(struct backend_queue *queue,
                                                        struct failure *failure)
{
    return (struct backend_recording *)level_zero_queue_open_recording(
        (struct level_zero_queue *)queue, failure);
}

static bool backend_recording_add(struct backend_recording *recording,
                                  const struct backend_job *job, struct failure *failure)
{
    return level_zero_recording_add((struct level_zero_recording *)recording, job, failure);
}

static void backend_recording_close(struct backend_recording *recording)
{
    level_zero_recording_unref((struct level_zero_recording *)recording);
}

static size_t backend_submit(struct backend_queue *queue, const struct backend_job *jobs,
                             size_t count, Xpud__Timing timing, struct failure *failure)
{
    return level_zero_queue_submit((struct level_zero_queue *)queue, jobs, count, timing, failure);
}

static enum backend_progress backend_poll(struct backend_queue *queue, struct backend_times *times,
                                          struct failure *failure)
{
    return level_zero_queue_poll((struct level_zero_queue *)queue, times, failure);
}

static struct backend_sensors *backend_sensors_open(const uint8_t uuid[UUID_BYTES],
                                                    struct failure *failure)
{
    return (struct backend_sensors *)level_zero_sensors_open(uuid, failure);
}

static void backend_sensors_read(struct backend_sensors *sensors, struct readings *readings)
{
    level_zero_sensors_read((struct level_zero_sensors *)sensors, readings);
}

static bool backend_sensors_list_processes(struct backend_sensors *sensors,
                                           struct driver_processes *processes)
{
    return level_zero_sensors_list_processes((struct level_zero_sensors *)sensors, processes);
}

static void backend_sensors_close(struct backend_sensors *sensors)
{
    level_zero_sensors_close((struct level_zero_sensors *)sensors);
}

const struct backend xpud_backend = {
    .input = BACKEND_INPUT_SPIRV,
    .list_devices = list_devices,
    .compile = compile,
    .device_open = backend_device_open,
    .device_close = backend_device_close,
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
    .queue_flush_output = backend_queue_flush_output,
    .recording_open = backend_recording_open,
    .recording_add = backend_recording_add,
    .recording_close = backend_recording_close,
    .submit = backend_submit,
    .poll = backend_poll,
    .sensors_open = backend_sensors_open,
    .sensors_read = backend_sensors_read,
    .sensors_list_processes = backend_sensors_list_processes,
    .sensors_close = backend_sensors_close,
};
