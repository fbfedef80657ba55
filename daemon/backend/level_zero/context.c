#include "daemon/backend/level_zero/context.h"

#include <stdlib.h>

#include "daemon/backend/range_extension.h"

#define MAX_GROUPS 32

/*
 * Picks the queue groups for kernels and for copies, by their flags. Their ordinals differ between
 * devices and between driver releases.
 */
static bool choose_engines(struct level_zero_context *context, struct failure *failure)
{
    ze_command_queue_group_properties_t groups[MAX_GROUPS];
    uint32_t count = MAX_GROUPS;
    for (uint32_t i = 0; i < count; i++)
        groups[i] = (ze_command_queue_group_properties_t){
            .stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES};
    if (!api_check(zeDeviceGetCommandQueueGroupProperties(context->device->handle, &count, groups),
                   "list the device's engines", failure))
        return false;

    bool has_compute = false;
    bool has_copy = false;
    for (uint32_t i = 0; i < count; i++) {
        struct level_zero_engine engine = {i, groups[i].maxMemoryFillPatternSize};
        bool computes = groups[i].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
        if (!(groups[i].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY))
            continue;
        if (computes && !has_compute) {
            context->compute = engine;
            has_compute = true;
        } else if (!computes && !has_copy && engine.max_pattern_bytes > 0) {
            context->copy = engine;
            has_copy = true;
        }
    }
    if (!has_copy)
        context->copy = context->compute;
    return has_compute ||
           fail(failure, UNSUPPORTED, "the device has no engine for both kernels and copies");
}

static bool drops_double_kernels(const struct found_device *device)
{
    ze_device_module_properties_t properties = {.stype =
                                                    ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES};
    return api_is_intel_gpu(&device->properties) &&
           zeDeviceGetModuleProperties(device->handle, &properties) == ZE_RESULT_SUCCESS &&
           !(properties.flags & ZE_DEVICE_MODULE_FLAG_FP64);
}

bool level_zero_context_init(struct level_zero_context *context, const struct found_device *device,
                             struct failure *failure)
{
    *context = (struct level_zero_context){
        .device = device,
        .drops_double_kernels = drops_double_kernels(device),
        .takes_offsets = api_has_extension(device->driver, ZE_GLOBAL_OFFSET_EXP_NAME),
        .has_range_extension = api_has_extension(device->driver, RANGE_EXTENSION_NAME),
    };
    if (!choose_engines(context, failure))
        return false;

    /* zeContextCreate's context would span all the driver's devices, and pin memory for each. */
    ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_device_handle_t only = device->handle;
    ze_context_handle_t handle = NULL;
    ze_result_t result = zeContextCreateEx(device->driver, &description, 1, &only, &handle);
    if (api_is_missing(result))
        result = zeContextCreate(device->driver, &description, &handle);
    if (!api_check(result, "create a context", failure))
        return false;
    context->handle = handle;
    return true;
}

void level_zero_context_fini(struct level_zero_context *context)
{
    if (context->handle)
        zeContextDestroy(context->handle);
    context->handle = NULL;
}

bool level_zero_context_has_intel_release(const struct level_zero_context *context,
                                          uint32_t driver_version)
{
    ze_driver_properties_t driver = {.stype = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
    return api_is_intel_gpu(&context->device->properties) &&
           zeDriverGetProperties(context->device->driver, &driver) == ZE_RESULT_SUCCESS &&
           driver.driverVersion >= driver_version;
}

/*
 * Intel's older drivers apply a low priority to a command queue but not to an immediate list. The
 * list would then hold the engine while it waits for the command queue, which it outranks.
 */
static bool can_lower_priority(const struct level_zero_context *context)
{
    return !api_is_intel_gpu(&context->device->properties) ||
           level_zero_context_has_intel_release(context, INTEL_WITH_IMMEDIATE_PRIORITY);
}

ze_command_queue_priority_t level_zero_context_priority(const struct level_zero_context *context,
                                                        Xpud__Priority priority)
{
    if (priority == XPUD__PRIORITY__PRIORITY_HIGH)
        return ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH;
    if (priority == XPUD__PRIORITY__PRIORITY_LOW && can_lower_priority(context))
        return ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW;
    return ZE_COMMAND_QUEUE_PRIORITY_NORMAL;
}

static ze_command_queue_desc_t describe_queue(const struct level_zero_engine *engine,
                                              ze_command_queue_priority_t priority)
{
    return (ze_command_queue_desc_t){
        .stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
        .ordinal = engine->ordinal,
        .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        .priority = priority,
    };
}

ze_command_queue_handle_t level_zero_context_new_queue(const struct level_zero_context *context,
                                                       ze_command_queue_priority_t priority,
                                                       struct failure *failure)
{
    ze_command_queue_desc_t description = describe_queue(&context->compute, priority);
    ze_command_queue_handle_t queue;
    ze_result_t result =
        zeCommandQueueCreate(context->handle, context->device->handle, &description, &queue);
    return api_check(result, "create a command queue", failure) ? queue : NULL;
}

ze_command_list_handle_t
level_zero_context_new_regular_list(const struct level_zero_context *context,
                                    struct failure *failure)
{
    ze_command_list_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                          .commandQueueGroupOrdinal = context->compute.ordinal};
    ze_command_list_handle_t list;
    ze_result_t result =
        zeCommandListCreate(context->handle, context->device->handle, &description, &list);
    return api_check(result, "create a command list", failure) ? list : NULL;
}

ze_command_list_handle_t
level_zero_context_new_immediate_list(const struct level_zero_context *context,
                                      const struct level_zero_engine *engine,
                                      ze_command_queue_priority_t priority, struct failure *failure)
{
    ze_command_queue_desc_t description = describe_queue(engine, priority);
    ze_command_list_handle_t list;
    if (!api_check(zeCommandListCreateImmediate(context->handle, context->device->handle,
                                                &description, &list),
                   "create a command list", failure))
        return NULL;

    /*
     * The validation layer's lifetime check takes a new immediate list for a closed one, until it
     * is reset. Without that check the reset is left out, because Intel's driver 22.43 then
     * programs the list as if it were a regular one.
     */
    if (getenv("ZE_ENABLE_HANDLE_LIFETIME"))
        zeCommandListReset(list);
    return list;
}

ze_event_pool_handle_t level_zero_context_new_event_pool(const struct level_zero_context *context,
                                                         uint32_t count, struct failure *failure)
{
    ze_event_pool_desc_t description = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
        .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP,
        .count = count,
    };
    ze_device_handle_t device = context->device->handle;
    ze_event_pool_handle_t pool;
    ze_result_t result = zeEventPoolCreate(context->handle, &description, 1, &device, &pool);
    return api_check(result, "create an event pool", failure) ? pool : NULL;
}

ze_event_handle_t level_zero_context_new_event(ze_event_pool_handle_t pool, uint32_t index,
                                               struct failure *failure)
{
    ze_event_desc_t description = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
        .index = index,
        .signal = ZE_EVENT_SCOPE_FLAG_HOST,
        .wait = ZE_EVENT_SCOPE_FLAG_HOST,
    };
    ze_event_handle_t event;
    ze_result_t result = zeEventCreate(pool, &description, &event);
    return api_check(result, "create an event", failure) ? event : NULL;
}
