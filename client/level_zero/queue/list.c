#include "client/level_zero/queue/list.h"

#include <stdlib.h>

/* ---- Creating and destroying ---- */

static void drop_commands(ze_command_list_handle_t list)
{
    for (size_t i = 0; i < list->count; i++)
        list_command_unref(list->commands[i]);
    list->count = 0;
    list->closed = false;
}

static void list_destroy(struct handle *handle)
{
    ze_command_list_handle_t list = CONTAINER_OF(handle, struct _ze_command_list_handle_t, handle);
    if (list->engine)
        engine_fini(list->engine);
    drop_commands(list);
    handle_unref(list->context);
    free(list->engine);
    free(list->commands);
    free(list);
}

static ze_command_list_handle_t list_new(ze_context_handle_t context)
{
    ze_command_list_handle_t list = calloc(1, sizeof *list);
    if (list) {
        handle_init(&list->handle, HANDLE_COMMAND_LIST, list_destroy);
        list->context = handle_ref(context);
    }
    return list;
}

/* The flags are not looked at: each is a hint, or asks for the order that every list keeps. */
ze_result_t zeCommandListCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                const ze_command_list_desc_t *desc,
                                ze_command_list_handle_t *phCommandList)
{
    ze_result_t result = context_check_device(hContext, hDevice);
    if (result)
        return result;
    if (!desc || !phCommandList)
        return result_null_pointer();
    if (desc->commandQueueGroupOrdinal != 0)
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                           "the device has no queue group with ordinal %u",
                           desc->commandQueueGroupOrdinal);
    *phCommandList = list_new(hContext);
    return *phCommandList ? ZE_RESULT_SUCCESS : result_no_memory();
}

ze_result_t zeCommandListCreateImmediate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                         const ze_command_queue_desc_t *altdesc,
                                         ze_command_list_handle_t *phCommandList)
{
    if (!phCommandList)
        return result_null_pointer();
    struct engine *engine = malloc(sizeof *engine);
    ze_result_t result =
        engine ? engine_init(engine, hContext, hDevice, altdesc) : result_no_memory();
    if (result) {
        free(engine);
        return result;
    }
    *phCommandList = list_new(hContext);
    if (!*phCommandList) {
        engine_fini(engine);
        free(engine);
        return result_no_memory();
    }
    (*phCommandList)->engine = engine;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListDestroy(ze_command_list_handle_t hCommandList)
{
    return handle_release(hCommandList, HANDLE_COMMAND_LIST);
}

ze_result_t zeCommandListClose(ze_command_list_handle_t hCommandList)
{
    if (!handle_is(hCommandList, HANDLE_COMMAND_LIST))
        return result_bad_handle();
    if (!hCommandList->engine)
        hCommandList->closed = true;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListReset(ze_command_list_handle_t hCommandList)
{
    if (!handle_is(hCommandList, HANDLE_COMMAND_LIST))
        return result_bad_handle();
    if (!hCommandList->engine)
        drop_commands(hCommandList);
    return ZE_RESULT_SUCCESS;
}

/* ---- Queries and waiting ---- */

ze_result_t list_check_immediate(ze_command_list_handle_t list)
{
    if (!handle_is(list, HANDLE_COMMAND_LIST))
        return result_bad_handle();
    if (!list->engine)
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the command list is not immediate");
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListGetDeviceHandle(ze_command_list_handle_t hCommandList,
                                         ze_device_handle_t *phDevice)
{
    return HANDLE_ANSWER(hCommandList, HANDLE_COMMAND_LIST, phDevice,
                         hCommandList->context->device);
}

ze_result_t zeCommandListGetContextHandle(ze_command_list_handle_t hCommandList,
                                          ze_context_handle_t *phContext)
{
    return HANDLE_ANSWER(hCommandList, HANDLE_COMMAND_LIST, phContext, hCommandList->context);
}

ze_result_t zeCommandListGetOrdinal(ze_command_list_handle_t hCommandList, uint32_t *pOrdinal)
{
    return HANDLE_ANSWER(hCommandList, HANDLE_COMMAND_LIST, pOrdinal, 0);
}

ze_result_t zeCommandListIsImmediate(ze_command_list_handle_t hCommandList, ze_bool_t *pIsImmediate)
{
    return HANDLE_ANSWER(hCommandList, HANDLE_COMMAND_LIST, pIsImmediate,
                         hCommandList->engine != NULL);
}

ze_result_t zeCommandListImmediateGetIndex(ze_command_list_handle_t hCommandListImmediate,
                                           uint32_t *pIndex)
{
    ze_result_t result = list_check_immediate(hCommandListImmediate);
    return result ? result
                  : HANDLE_ANSWER(hCommandListImmediate, HANDLE_COMMAND_LIST, pIndex,
                                  hCommandListImmediate->engine->index);
}

ze_result_t zeCommandListHostSynchronize(ze_command_list_handle_t hCommandList, uint64_t timeout)
{
    ze_result_t result = list_check_immediate(hCommandList);
    return result ? result : engine_wait(hCommandList->engine, timeout);
}
