/* The Level Zero backend's table, and the life of a device. */
#include <stdlib.h>

#include "daemon/backend/left_out.h"
#include "daemon/backend/level_zero/description.h"
#include "daemon/backend/level_zero/device.h"
#include "daemon/backend/level_zero/module.h"
#include "daemon/backend/level_zero/queue.h"
#include "daemon/backend/level_zero/recording.h"
#include "daemon/backend/level_zero/sensors.h"
#include "daemon/backend/level_zero/upload.h"

static bool find_uses_host_memory(const struct found_device *device, Xpud__Device *message,
                                  struct failure *failure)
{
    if (!(device->properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED))
        return true;
    struct context context;
    struct allocator allocator;
    if (!context_init(&context, device, failure))
        return false;
    bool probed = allocator_init(&allocator, &context, failure);
    message->uses_host_memory = probed && allocator_maps_imports(&allocator);
    allocator_fini(&allocator);
    context_fini(&context);
    return probed;
}

/* A device that cannot be described costs only itself and its sub-devices. */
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
        struct description description;
        struct failure reason;
        if (!description_init(&description, device, &reason) ||
            !find_uses_host_memory(device, &description.record.device, &reason)) {
            failure_prefix(&reason, "left out %s", device->properties.name);
            left_out_add(failure, &reason);
            continue;
        }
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
    struct context context;
    if (!device || !context_init(&context, device, failure))
        return false;
    bool compiled = module_compile(&context, input, image, log, failure);
    context_fini(&context);
    return compiled;
}

static void device_close(struct backend_device *device)
{
    if (!device)
        return;
    health_fini(&device->health);
    queue_free_closed(device);
    zeroing_fini(&device->zeroing);
    allocator_fini(&device->allocator);
    context_fini(&device->context);
    free(device);
}

/* The first client then finds a queue ready. */
static bool prepare_queue(struct backend_device *device, struct failure *failure)
{
    struct backend_queue *queue = queue_open(device, XPUD__PRIORITY__PRIORITY_NORMAL, failure);
    queue_close(queue);
    return queue != NULL;
}

static struct backend_device *device_open(const uint8_t uuid[UUID_BYTES], struct failure *failure)
{
    const struct found_device *found = discovery_find(uuid, failure);
    if (!found)
        return NULL;
    struct backend_device *device = calloc(1, sizeof *device);
    if (!device) {
        fail_no_memory(failure);
        return NULL;
    }
    list_init(&device->closed_queues);
    timeline_init(&device->timeline, found);
    zeroing_init(&device->zeroing, device);
    health_init(&device->health, &device->context);
    if (!context_init(&device->context, found, failure) ||
        !allocator_init(&device->allocator, &device->context, failure) ||
        !prepare_queue(device, failure)) {
        device_close(device);
        return NULL;
    }
    return device;
}

static bool memory_import(struct backend_device *device, struct backend_memory *memory,
                          struct failure *failure)
{
    return allocator_import(&device->allocator, memory, failure);
}

/* A dma-buf would keep the contents, but whoever imports one cannot choose its address. */
static bool memory_create(struct backend_device *device, struct backend_memory *memory, int *fd,
                          struct failure *failure)
{
    *fd = -1;
    return allocator_create(&device->allocator, memory, failure);
}

static bool memory_restore(UNUSED struct backend_device *device,
                           UNUSED struct backend_memory *memory, UNUSED int fd,
                           struct failure *failure)
{
    return fail(failure, MEMORY_LOST,
                "Level Zero device memory ends with the process that made it");
}

static bool memory_zero(struct backend_device *device, struct backend_memory *memory,
                        struct failure *failure)
{
    /* A stray read can reach the padding too. */
    const struct device_allocation *allocation = memory->state;
    return zeroing_run(&device->zeroing, (uintptr_t)allocation->start, allocation->size, failure);
}

static void memory_release(struct backend_device *device, struct backend_memory *memory)
{
    allocator_release(&device->allocator, memory);
}

static struct backend_module *module_load(struct backend_device *device, const struct blob *image,
                                          Xpud__Kernel **kernels, size_t kernel_count,
                                          struct failure *failure)
{
    return module_new(&device->context, image, kernels, kernel_count, failure);
}

static void module_unload(UNUSED struct backend_device *device, struct backend_module *module)
{
    module_free(module);
}

const struct backend xpud_backend = {
    .input = BACKEND_INPUT_SPIRV,
    .list_devices = list_devices,
    .compile = compile,
    .device_open = device_open,
    .device_close = device_close,
    .memory_import = memory_import,
    .memory_create = memory_create,
    .memory_restore = memory_restore,
    .memory_zero = memory_zero,
    .memory_write = upload_to_device,
    .memory_release = memory_release,
    .module_load = module_load,
    .module_unload = module_unload,
    .queue_open = queue_open,
    .queue_close = queue_close,
    .queue_flush_output = queue_flush_output,
    .recording_open = queue_open_recording,
    .recording_add = recording_add,
    .recording_close = recording_unref,
    .submit = queue_submit,
    .poll = queue_poll,
    .sensors_open = sensors_open,
    .sensors_read = sensors_read,
    .sensors_close = sensors_close,
};
