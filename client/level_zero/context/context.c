#include "client/level_zero/context/context.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "client/level_zero/device/discovery.h"
#include "client/runtime/migration/migration.h"
#include "proto/base/util.h"

ze_result_t context_check_device(ze_context_handle_t context, ze_device_handle_t device)
{
    if (!handle_is(context, HANDLE_CONTEXT) || !handle_is(device, HANDLE_DEVICE))
        return result_bad_handle();
    if (context->device != device)
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                           "the device belongs to another driver handle than the context");
    return ZE_RESULT_SUCCESS;
}

ze_result_t context_check_lost(ze_context_handle_t context)
{
    xpud_status loss = runtime_context_loss(context->runtime);
    if (loss == XPUD_OK)
        return ZE_RESULT_SUCCESS;
    runtime_context_wait_for_host_work(context->runtime);
    const char *reason = context->loss_reason;
    result_fail(ZE_RESULT_ERROR_DEVICE_LOST,
                "this context has lost a job or its daemon; create a new context: %s",
                reason ? reason : xpud_status_name(loss));
    result_print_once(&context->has_printed_loss);
    return ZE_RESULT_ERROR_DEVICE_LOST;
}

void context_keep_loss_reason(ze_context_handle_t context, xpud_status status)
{
    if (status == XPUD_ERROR_CANCELLED || context->loss_reason)
        return;
    char *reason = strdup(xpud_last_error());
    char *none = NULL;
    if (!atomic_compare_exchange_strong(&context->loss_reason, &none, reason))
        free(reason);
}

static void note_failure(void *context, xpud_status status)
{
    if (result_nearest(status) == ZE_RESULT_ERROR_DEVICE_LOST)
        context_keep_loss_reason(context, status);
}

ze_result_t context_report(ze_context_handle_t context, xpud_status status)
{
    ze_result_t result = result_from_status(status);
    if (result == ZE_RESULT_ERROR_DEVICE_LOST) {
        context_keep_loss_reason(context, status);
        runtime_context_lose(context->runtime, status);
        runtime_context_wait_for_host_work(context->runtime);
        result_print_once(&context->has_printed_loss);
    }
    return result;
}

static xpud_status open_backing(xpud_connection *connection, uint32_t index, void *backing)
{
    return xpud_context_open(connection, index, NULL, backing);
}

ze_result_t context_open(ze_context_handle_t context)
{
    if (context->backing)
        return context_check_lost(context);
    xpud_context *opened;
    xpud_status status = discovery_ask(context->device, open_backing, &opened);
    if (status != XPUD_OK)
        return result_from_status(status);
    xpud_context *none = NULL;
    if (!atomic_compare_exchange_strong(&context->backing, &none, opened))
        xpud_context_close(opened); /* Another thread was quicker. */
    return ZE_RESULT_SUCCESS;
}

void context_prepare_for_copies(ze_context_handle_t context)
{
    xpud_context_reserve_staging(context->backing);
}

static void context_destroy(struct handle *handle)
{
    ze_context_handle_t context = CONTAINER_OF(handle, struct _ze_context_handle_t, handle);
    queue_pool_close(&context->queues);
    runtime_context_unref(context->runtime);
    free(context->loss_reason);
    migration_forget_context(context->backing);
    xpud_context_close(context->backing);
    tdestroy(context->allocations, free);
    free(context);
}

ze_result_t zeContextCreateEx(ze_driver_handle_t hDriver, const ze_context_desc_t *desc,
                              uint32_t numDevices, ze_device_handle_t *phDevices,
                              ze_context_handle_t *phContext)
{
    if (!handle_is(hDriver, HANDLE_DRIVER))
        return result_bad_handle();
    if (!desc || !phContext)
        return result_null_pointer();
    if (numDevices > 0 && !phDevices)
        return result_fail(ZE_RESULT_ERROR_INVALID_SIZE, "the list of devices is NULL");
    for (uint32_t i = 0; i < numDevices; i++) {
        if (phDevices[i] != hDriver->device)
            return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                               "device %u of the list is not this driver handle's", i);
    }
    ze_context_handle_t context = calloc(1, sizeof *context);
    if (!context || !(context->runtime = runtime_context_new(note_failure, context))) {
        free(context);
        return result_no_memory();
    }
    queue_pool_init(&context->queues);
    handle_init(&context->handle, HANDLE_CONTEXT, context_destroy);
    context->device = hDriver->device;
    *phContext = context;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeContextCreate(ze_driver_handle_t hDriver, const ze_context_desc_t *desc,
                            ze_context_handle_t *phContext)
{
    return zeContextCreateEx(hDriver, desc, 0, NULL, phContext);
}

/* Commands of destroyed lists may still be pending, and they keep the context's memory. */
static void end_pending_commands(ze_context_handle_t context)
{
    bool all_closed = queue_pool_close(&context->queues);
    if (all_closed)
        runtime_context_drain(context->runtime);
    runtime_context_cancel_waits(context->runtime);
    if (all_closed)
        runtime_context_wait_for_threads(context->runtime);
}

ze_result_t zeContextDestroy(ze_context_handle_t hContext)
{
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    if (hContext == hContext->device->driver.default_context)
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                           "the default context lasts as long as the process");
    end_pending_commands(hContext);
    handle_unref(hContext);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeContextGetStatus(ze_context_handle_t hContext)
{
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    runtime_context_poll(hContext->runtime);
    return context_check_lost(hContext);
}

ze_context_handle_t zeDriverGetDefaultContext(ze_driver_handle_t hDriver)
{
    static const ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    if (handle_is(hDriver, HANDLE_DRIVER) && hDriver->default_context)
        return hDriver->default_context;
    ze_context_handle_t made = NULL;
    ze_context_handle_t none = NULL;
    if (zeContextCreate(hDriver, &description, &made) != ZE_RESULT_SUCCESS)
        return NULL;
    if (!atomic_compare_exchange_strong(&hDriver->default_context, &none, made))
        handle_unref(made);
    return hDriver->default_context;
}

/* A job's writes are visible to all once it has ended, so there is nothing to flush. */
ze_result_t zeContextSystemBarrier(ze_context_handle_t hContext, ze_device_handle_t hDevice)
{
    ze_result_t result = context_check_device(hContext, hDevice);
    return result == ZE_RESULT_SUCCESS ? context_check_lost(hContext) : result;
}
