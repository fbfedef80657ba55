/*
 * The baseline on a Level Zero device: a native binary, one immediate command list, and reused
 * events, each launch waiting for the one before as an in-order queue has to.
 *
 * Our own driver's side is the same program, but with SPIR-V, an in-order list and no such events.
 */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/prefix.h"
#include "proto/base/util.h"
#include "tests/bench/sides/side.h"
#include "tests/bench/sides/ze_replayer.h"

#define MAX_HANDLES 64

/* The oldest headers lack ZE_COMMAND_QUEUE_FLAG_IN_ORDER. */
#define QUEUE_IN_ORDER ZE_BIT(1)

struct ze_session {
    struct bench_session base;
    ze_device_handle_t device;
    ze_device_properties_t properties;
    ze_context_handle_t context;
    ze_module_handle_t module;
    ze_kernel_handle_t kernels[KERNEL_COUNT];
    ze_command_list_handle_t list;
    ze_event_pool_handle_t pool;
    ze_event_handle_t *events; /* made on first use, which the warm-up is */
    uint32_t event_count;
    uint32_t pending;
    struct ze_replayer replayer;
};

static struct ze_session *session_of(struct bench_session *base)
{
    return CONTAINER_OF(base, struct ze_session, base);
}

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

static void fini(struct bench_session *base)
{
    struct ze_session *session = session_of(base);
    ze_replayer_fini(&session->replayer);
    if (session->list)
        ze.CommandList.pfnDestroy(session->list);
    for (uint32_t i = 0; i < session->event_count; i++)
        ze.Event.pfnDestroy(session->events[i]);
    if (session->pool)
        ze.EventPool.pfnDestroy(session->pool);
    for (size_t i = 0; i < KERNEL_COUNT; i++) {
        if (session->kernels[i])
            ze.Kernel.pfnDestroy(session->kernels[i]);
    }
    if (session->module)
        ze.Module.pfnDestroy(session->module);
    if (session->context)
        ze.Context.pfnDestroy(session->context);
    free(session->events);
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
        write_whole_file(target->image, binary, size, failure);
    free(binary);
    return written;
}

static bool prepare(struct target *target, struct failure *failure)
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
    fini(&session.base);
    return prepared;
}

static bool create_kernels(struct ze_session *session, struct failure *failure)
{
    bool loaded = true;
    for (enum kernel i = 0; loaded && i < KERNEL_COUNT; i++) {
        if (!session_needs(&session->base, i))
            continue;
        ze_kernel_desc_t description = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC,
                                        .pKernelName = kernel_infos[i].name};
        loaded = ze_check(ze.Kernel.pfnCreate(session->module, &description, &session->kernels[i]),
                          "create a kernel", failure) &&
                 ze_check(ze.Kernel.pfnSetGroupSize(session->kernels[i], session->base.group_items,
                                                    1, 1),
                          "set the group size", failure);
    }
    return loaded;
}

static bool create_list(struct ze_session *session, ze_command_queue_flags_t flags,
                        struct failure *failure)
{
    const struct bench_session *base = &session->base;
    ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                     .flags = flags,
                                     .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    ze_event_pool_desc_t pool = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
        .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE |
                 (base->options.timing == TIMING_NONE ? 0 : ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP),
        .count = base->options.max_pending,
    };
    session->events = calloc(pool.count, sizeof *session->events);
    if (!session->events)
        return fail_no_memory(failure);
    return ze_check(
               ze.EventPool.pfnCreate(session->context, &pool, 1, &session->device, &session->pool),
               "create an event pool", failure) &&
           ze_check(ze.CommandList.pfnCreateImmediate(session->context, session->device, &queue,
                                                      &session->list),
                    "create a command list", failure);
}

static bool init(struct bench_session *base, const struct target *target, struct failure *failure)
{
    struct ze_session *session = session_of(base);
    struct blob image = {0};
    bool ready = create_context(session, target, failure) &&
                 file_read(target->image, LIMIT_COMPILED_BYTES, &image, failure) &&
                 create_module(session, ZE_MODULE_FORMAT_NATIVE, &image, failure) &&
                 create_kernels(session, failure) && create_list(session, 0, failure);
    blob_fini(&image);
    return ready;
}

static bool alloc(struct bench_session *base, enum memory kind, size_t size, void **pointer,
                  struct failure *failure)
{
    const struct ze_session *session = session_of(base);
    ze_host_mem_alloc_desc_t host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    ze_device_mem_alloc_desc_t device = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    ze_result_t result =
        kind == MEMORY_PINNED
            ? ze.Mem.pfnAllocHost(session->context, &host, size, 0, pointer)
            : ze.Mem.pfnAllocDevice(session->context, &device, size, 0, session->device, pointer);
    return ze_check(result, "allocate memory", failure);
}

static bool free_block(struct bench_session *base, UNUSED enum memory kind, void *pointer,
                       struct failure *failure)
{
    return ze_check(ze.Mem.pfnFree(session_of(base)->context, pointer), "free memory", failure);
}

/* The events of the next command, which is pending once it has been appended. */
struct event_chain {
    ze_event_handle_t signal;
    uint32_t wait_count;
    ze_event_handle_t *wait;
};

static bool next_event_chain(struct ze_session *session, struct event_chain *chain,
                             struct failure *failure)
{
    ze_event_handle_t *event = &session->events[session->pending];
    if (session->pending == session->event_count) {
        ze_event_desc_t description = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                                       .index = session->event_count,
                                       .signal = ZE_EVENT_SCOPE_FLAG_HOST};
        if (!ze_check(ze.Event.pfnCreate(session->pool, &description, event), "create an event",
                      failure))
            return false;
        session->event_count++;
    }
    *chain = session->pending ? (struct event_chain){*event, 1, event - 1}
                              : (struct event_chain){*event, 0, NULL};
    return true;
}

static bool launch(struct bench_session *base, const struct bench_launch *job,
                   struct failure *failure)
{
    struct ze_session *session = session_of(base);
    struct event_chain chain;
    bool appended = next_event_chain(session, &chain, failure) &&
                    ze_append_launch(session->list, session->kernels[job->kernel], job,
                                     base->groups, chain.signal, chain.wait, failure);
    session->pending += appended;
    return appended;
}

static bool copy(struct bench_session *base, void *destination, const void *source, size_t size,
                 struct failure *failure)
{
    struct ze_session *session = session_of(base);
    struct event_chain chain;
    bool appended =
        next_event_chain(session, &chain, failure) &&
        ze_check(ze.CommandList.pfnAppendMemoryCopy(session->list, destination, source, size,
                                                    chain.signal, chain.wait_count, chain.wait),
                 "copy", failure);
    session->pending += appended;
    return appended;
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

static bool wait_all(struct bench_session *base, uint64_t *device_ns, struct failure *failure)
{
    struct ze_session *session = session_of(base);
    const ze_event_handle_t *events = session->events;
    *device_ns = 0;
    if (session->pending == 0)
        return ze_replayer_wait(&session->replayer, failure);
    if (!ze_check(wait_for(events[session->pending - 1], session->pending == 1), "wait", failure))
        return false;
    uint64_t valid = UINT64_MAX >> (64 - session->properties.kernelTimestampValidBits);
    for (uint32_t i = 0; i < session->pending; i++) {
        ze_kernel_timestamp_result_t ticks = {0};
        if (base->options.timing != TIMING_NONE &&
            !ze_check(ze.Event.pfnQueryKernelTimestamp(events[i], &ticks), "read a duration",
                      failure))
            return false;
        if (!ze_check(ze.Event.pfnHostReset(events[i]), "reset an event", failure))
            return false;
        *device_ns += ((ticks.global.kernelEnd - ticks.global.kernelStart) & valid) *
                      session->properties.timerResolution;
    }
    session->pending = 0;
    return true;
}

static bool record(struct bench_session *base, const struct bench_launch steps[RECORDED_LAUNCHES],
                   struct failure *failure)
{
    struct ze_session *session = session_of(base);
    return ze_replayer_init(&session->replayer, session->context, session->device, session->kernels,
                            steps, failure);
}

static bool redirect(struct bench_session *base, uint32_t step, uint32_t *result,
                     UNUSED struct failure *failure)
{
    ze_replayer_redirect(&session_of(base)->replayer, step, result);
    return true;
}

static bool replay(struct bench_session *base, struct failure *failure)
{
    return ze_replayer_submit(&session_of(base)->replayer, failure);
}

const struct side side_level_zero = {
    .name = "level_zero",
    .library = ZE_LOADER_LIBRARY,
    .session_bytes = sizeof(struct ze_session),
    .prepare = prepare,
    .init = init,
    .fini = fini,
    .alloc = alloc,
    .free = free_block,
    .launch = launch,
    .copy = copy,
    .replay = replay,
    .wait = wait_all,
    .record = record,
    .redirect = redirect,
};

/* ---- Through our own driver ---- */

static bool init_in_order(struct bench_session *base, const struct target *target,
                          struct failure *failure)
{
    struct ze_session *session = session_of(base);
    char driver[PATH_MAX];
    struct blob spirv;
    struct blob ptx;
    bool ready = target_read_bundle(target, &spirv, &ptx, failure) &&
                 prefix_path("lib/libze_xpud.so.1", driver, failure) &&
                 set_variable("ZE_ENABLE_ALT_DRIVERS", driver, failure) &&
                 target_export(target, failure) && create_context(session, target, failure) &&
                 create_module(session, ZE_MODULE_FORMAT_IL_SPIRV, &spirv, failure) &&
                 create_kernels(session, failure) && create_list(session, QUEUE_IN_ORDER, failure);
    blob_fini(&spirv);
    blob_fini(&ptx);
    return ready;
}

static bool launch_in_order(struct bench_session *base, const struct bench_launch *job,
                            struct failure *failure)
{
    struct ze_session *session = session_of(base);
    return ze_append_launch(session->list, session->kernels[job->kernel], job, base->groups, NULL,
                            NULL, failure);
}

/* Old loaders cannot wait for a list, so a barrier signals an event unless a copy has. */
static bool wait_in_order(struct bench_session *base, uint64_t *device_ns, struct failure *failure)
{
    struct ze_session *session = session_of(base);
    if (session->pending > 0)
        return wait_all(base, device_ns, failure);
    struct event_chain chain;
    if (!next_event_chain(session, &chain, failure) ||
        !ze_check(ze.CommandList.pfnAppendBarrier(session->list, chain.signal, 0, NULL),
                  "append a barrier", failure))
        return false;
    session->pending++;
    return wait_all(base, device_ns, failure);
}

const struct side side_xpud_level_zero = {
    .name = "xpud_level_zero",
    .session_bytes = sizeof(struct ze_session),
    .init = init_in_order,
    .fini = fini,
    .alloc = alloc,
    .free = free_block,
    .launch = launch_in_order,
    .copy = copy,
    .wait = wait_in_order,
};
