/*
 * The baseline on a Level Zero device: a native binary, one immediate command list, and reused
 * events, each launch waiting for the one before as an in-order queue has to.
 */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "proto/util.h"
#include "tests/bench/side.h"
#include "tests/bench/ze_table.h"

#define MAX_HANDLES 64

/* Made on first use, which the warm-up is. */
struct events {
    ze_event_pool_handle_t pool;
    uint32_t count;
    ze_event_handle_t handles[SIDE_MAX_PENDING];
};

struct ze_session {
    struct session base;
    ze_device_handle_t device;
    ze_device_properties_t properties;
    ze_context_handle_t context;
    ze_module_handle_t module;
    ze_kernel_handle_t kernels[KERNEL_COUNT];
    ze_command_list_handle_t list;
    struct events events[2]; /* untimed, timed */
    uint32_t max_pending;
    uint32_t pending;
    bool timed;
};

static bool find_device(struct ze_session *session, ze_driver_handle_t driver,
                        const struct target *target)
{
    ze_device_handle_t devices[MAX_HANDLES];
    uint32_t count = LENGTH(devices);
    if (ze.Device.pfnGet(driver, &count, devices) != ZE_RESULT_SUCCESS)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        session->device = devices[i];
        session->properties =
            (ze_device_properties_t){.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
        if (ze.Device.pfnGetProperties(devices[i], &session->properties) == ZE_RESULT_SUCCESS &&
            memcmp(session->properties.uuid.id, target->uuid, UUID_BYTES) == 0)
            return true;
    }
    return false;
}

static bool create_context(struct ze_session *session, const struct target *target,
                           struct failure *failure)
{
    ze_driver_handle_t drivers[MAX_HANDLES];
    uint32_t count = LENGTH(drivers);
    if (!ze_table_load(failure) ||
        !ze_check(ze.Driver.pfnGet(&count, drivers), "list the drivers", failure))
        return false;
    ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    for (uint32_t i = 0; i < count; i++) {
        if (find_device(session, drivers[i], target))
            return ze_check(ze.Context.pfnCreate(drivers[i], &description, &session->context),
                            "create a context", failure);
    }
    return fail(failure, NO_DEVICE,
                "Level Zero does not have the daemon's device as a root device");
}

static bool create_module(struct ze_session *session, ze_module_format_t format,
                          const struct blob *input, struct failure *failure)
{
    ze_module_desc_t description = {
        .stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
        .format = format,
        .inputSize = input->size,
        .pInputModule = input->data,
    };
    return ze_check(ze.Module.pfnCreate(session->context, session->device, &description,
                                        &session->module, NULL),
                    "load the kernels", failure);
}

static void session_fini(struct ze_session *session)
{
    if (session->list)
        ze.CommandList.pfnDestroy(session->list);
    for (struct events *events = session->events; events < session->events + 2; events++) {
        for (uint32_t i = 0; i < events->count; i++)
            ze.Event.pfnDestroy(events->handles[i]);
        if (events->pool)
            ze.EventPool.pfnDestroy(events->pool);
    }
    for (size_t i = 0; i < KERNEL_COUNT && session->kernels[i]; i++)
        ze.Kernel.pfnDestroy(session->kernels[i]);
    if (session->module)
        ze.Module.pfnDestroy(session->module);
    if (session->base.result)
        ze.Mem.pfnFree(session->context, (void *)session->base.result);
    if (session->context)
        ze.Context.pfnDestroy(session->context);
}

static bool write_native_binary(ze_module_handle_t module, const struct target *target,
                                struct failure *failure)
{
    size_t size = 0;
    if (!ze_check(ze.Module.pfnGetNativeBinary(module, &size, NULL), "get the binary", failure))
        return false;
    uint8_t *binary = malloc(size);
    if (!binary)
        return fail_no_memory(failure);
    bool written =
        ze_check(ze.Module.pfnGetNativeBinary(module, &size, binary), "get the binary", failure) &&
        target_write_image(target, binary, size, failure);
    free(binary);
    return written;
}

static bool prepare(const struct target *target, struct failure *failure)
{
    struct ze_session session = {0};
    struct blob spirv;
    struct blob ptx;
    bool prepared = target_read_bundle(target, &spirv, &ptx, failure) &&
                    create_context(&session, target, failure) &&
                    create_module(&session, ZE_MODULE_FORMAT_IL_SPIRV, &spirv, failure) &&
                    write_native_binary(session.module, target, failure);
    blob_fini(&spirv);
    blob_fini(&ptx);
    session_fini(&session);
    return prepared;
}

static bool load_kernels(struct ze_session *session, const struct target *target,
                         struct failure *failure)
{
    struct blob image;
    if (!file_read(target->image, LIMIT_COMPILED_BYTES, &image, failure))
        return false;
    bool loaded = create_module(session, ZE_MODULE_FORMAT_NATIVE, &image, failure);
    blob_fini(&image);
    for (size_t i = 0; loaded && i < KERNEL_COUNT; i++) {
        ze_kernel_desc_t description = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC,
                                        .pKernelName = kernel_names[i]};
        loaded = ze_check(ze.Kernel.pfnCreate(session->module, &description, &session->kernels[i]),
                          "create a kernel", failure) &&
                 ze_check(ze.Kernel.pfnSetGroupSize(session->kernels[i], 1, 1, 1),
                          "set the group size", failure);
    }
    return loaded;
}

static bool session_init(struct ze_session *session, const struct target *target,
                         struct failure *failure)
{
    ze_host_mem_alloc_desc_t memory = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                     .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    void *result;
    if (!create_context(session, target, failure) || !load_kernels(session, target, failure) ||
        !ze_check(ze.Mem.pfnAllocHost(session->context, &memory, sizeof(uint32_t), 0, &result),
                  "allocate memory", failure))
        return false;
    session->base.result = result;
    return ze_check(ze.Kernel.pfnSetArgumentValue(session->kernels[KERNEL_SQUARE], 0, sizeof result,
                                                  &result),
                    "set an argument", failure) &&
           ze_check(ze.CommandList.pfnCreateImmediate(session->context, session->device, &queue,
                                                      &session->list),
                    "create a command list", failure);
}

static void session_close(struct session *base)
{
    struct ze_session *session = CONTAINER_OF(base, struct ze_session, base);
    session_fini(session);
    free(session);
}

static struct session *session_open(const struct target *target, uint32_t max_pending,
                                    struct failure *failure)
{
    struct ze_session *session = calloc(1, sizeof *session);
    if (!session) {
        fail_no_memory(failure);
        return NULL;
    }
    session->base.side = &side_level_zero;
    session->max_pending = max_pending;
    if (session_init(session, target, failure))
        return &session->base;
    session_close(&session->base);
    return NULL;
}

static bool add_event(struct ze_session *session, struct events *events, struct failure *failure)
{
    ze_event_pool_desc_t pool = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
        .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE |
                 (session->timed ? ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP : 0),
        .count = session->max_pending,
    };
    if (!events->pool && !ze_check(ze.EventPool.pfnCreate(session->context, &pool, 1,
                                                          &session->device, &events->pool),
                                   "create an event pool", failure))
        return false;
    ze_event_desc_t event = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                             .index = events->count,
                             .signal = ZE_EVENT_SCOPE_FLAG_HOST};
    if (!ze_check(ze.Event.pfnCreate(events->pool, &event, &events->handles[events->count]),
                  "create an event", failure))
        return false;
    events->count++;
    return true;
}

static bool launch(struct session *base, enum kernel kernel, uint32_t value, bool timed,
                   struct failure *failure)
{
    static const ze_group_count_t one_group = {1, 1, 1};
    struct ze_session *session = CONTAINER_OF(base, struct ze_session, base);
    struct events *events = &session->events[timed];
    ze_kernel_handle_t handle = session->kernels[kernel];
    session->timed = timed;
    if (session->pending == events->count && !add_event(session, events, failure))
        return false;
    if (kernel == KERNEL_SQUARE &&
        !ze_check(ze.Kernel.pfnSetArgumentValue(handle, 1, sizeof value, &value), "set an argument",
                  failure))
        return false;
    ze_event_handle_t *event = &events->handles[session->pending++];
    ze_event_handle_t *previous = session->pending > 1 ? event - 1 : NULL;
    return ze_check(ze.CommandList.pfnAppendLaunchKernel(session->list, handle, &one_group, *event,
                                                         previous ? 1 : 0, previous),
                    "launch", failure);
}

/* Polling sees one short job's end sooner than sleeping does; a backlog needs the core more. */
static ze_result_t wait_for(ze_event_handle_t event, bool poll)
{
    if (!poll)
        return ze.Event.pfnHostSynchronize(event, UINT64_MAX);
    ze_result_t result;
    while ((result = ze.Event.pfnQueryStatus(event)) == ZE_RESULT_NOT_READY)
        sched_yield();
    return result;
}

static bool wait_all(struct session *base, uint64_t *device_ns, struct failure *failure)
{
    struct ze_session *session = CONTAINER_OF(base, struct ze_session, base);
    const ze_event_handle_t *events = session->events[session->timed].handles;
    if (!ze_check(wait_for(events[session->pending - 1], session->pending == 1), "wait", failure))
        return false;
    uint64_t valid = UINT64_MAX >> (64 - session->properties.kernelTimestampValidBits);
    *device_ns = 0;
    for (uint32_t i = 0; i < session->pending; i++) {
        ze_kernel_timestamp_result_t ticks = {0};
        if (session->timed && !ze_check(ze.Event.pfnQueryKernelTimestamp(events[i], &ticks),
                                        "read a duration", failure))
            return false;
        if (!ze_check(ze.Event.pfnHostReset(events[i]), "reset an event", failure))
            return false;
        *device_ns += ((ticks.global.kernelEnd - ticks.global.kernelStart) & valid) *
                      session->properties.timerResolution;
    }
    session->pending = 0;
    return true;
}

const struct side side_level_zero = {
    .name = "level_zero",
    .library = ZE_LOADER_LIBRARY,
    .prepare = prepare,
    .open = session_open,
    .close = session_close,
    .launch = launch,
    .wait = wait_all,
};
