/*
 * Level Zero's headers, and what we implement of versions later than 1.4, which is all that the
 * oldest headers we build with know. Newer headers declare the same functions, so the compiler
 * checks ours against them. A macro here merely hides a newer header's enumerator of the same
 * value.
 *
 * Our entry points have their official names. Each is listed in client/level_zero/tables.c.
 */
#pragma once

#include <level_zero/ze_api.h>
#include <level_zero/zes_api.h>
#include <stdbool.h>
#include <xpud.h>

#define ZE_COMMAND_QUEUE_FLAG_IN_ORDER ZE_BIT(1)
#define ZE_COMMAND_LIST_FLAG_IN_ORDER ZE_BIT(3)
#define ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP ZE_BIT(3)
#define ZE_MEMORY_ADVICE_SET_SYSTEM_MEMORY_PREFERRED_LOCATION 8
#define ZE_MEMORY_ADVICE_CLEAR_SYSTEM_MEMORY_PREFERRED_LOCATION 9
#define ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC 0x00020014
#define ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC 0x00020037

ze_result_t zeDriverGetLastErrorDescription(ze_driver_handle_t hDriver, const char **ppString);
ze_context_handle_t zeDriverGetDefaultContext(ze_driver_handle_t hDriver);
ze_result_t zeDeviceGetRootDevice(ze_device_handle_t hDevice, ze_device_handle_t *phRootDevice);
ze_result_t zesInit(uint32_t flags);
ze_result_t zeMemPutIpcHandle(ze_context_handle_t hContext, ze_ipc_mem_handle_t handle);

ze_result_t zeCommandQueueGetOrdinal(ze_command_queue_handle_t hCommandQueue, uint32_t *pOrdinal);
ze_result_t zeCommandQueueGetIndex(ze_command_queue_handle_t hCommandQueue, uint32_t *pIndex);

ze_result_t zeCommandListHostSynchronize(ze_command_list_handle_t hCommandList, uint64_t timeout);
ze_result_t zeCommandListGetDeviceHandle(ze_command_list_handle_t hCommandList,
                                         ze_device_handle_t *phDevice);
ze_result_t zeCommandListGetContextHandle(ze_command_list_handle_t hCommandList,
                                          ze_context_handle_t *phContext);
ze_result_t zeCommandListGetOrdinal(ze_command_list_handle_t hCommandList, uint32_t *pOrdinal);
ze_result_t zeCommandListImmediateGetIndex(ze_command_list_handle_t hCommandListImmediate,
                                           uint32_t *pIndex);
ze_result_t zeCommandListIsImmediate(ze_command_list_handle_t hCommandList,
                                     ze_bool_t *pIsImmediate);
ze_result_t zeCommandListImmediateAppendCommandListsExp(
    ze_command_list_handle_t hCommandListImmediate, uint32_t numCommandLists,
    ze_command_list_handle_t *phCommandLists, ze_event_handle_t hSignalEvent,
    uint32_t numWaitEvents, ze_event_handle_t *phWaitEvents);

ze_result_t zeEventPoolPutIpcHandle(ze_context_handle_t hContext, ze_ipc_event_pool_handle_t hIpc);
ze_result_t zeEventPoolGetContextHandle(ze_event_pool_handle_t hEventPool,
                                        ze_context_handle_t *phContext);
ze_result_t zeEventPoolGetFlags(ze_event_pool_handle_t hEventPool, ze_event_pool_flags_t *pFlags);
ze_result_t zeEventGetEventPool(ze_event_handle_t hEvent, ze_event_pool_handle_t *phEventPool);
ze_result_t zeEventGetSignalScope(ze_event_handle_t hEvent, ze_event_scope_flags_t *pSignalScope);
ze_result_t zeEventGetWaitScope(ze_event_handle_t hEvent, ze_event_scope_flags_t *pWaitScope);

/* ---- Conventions that many calls share ---- */

/* Returns the structure of that type in a pNext chain, or NULL. */
static inline void *api_find_extension(const void *next, uint32_t type)
{
    const ze_base_desc_t *link = next;
    while (link && (uint32_t)link->stype != type)
        link = link->pNext;
    return (void *)link;
}

/* For calls that list things: updates `*count`, and returns how many items to write. */
static inline uint32_t api_list(uint32_t available, uint32_t *count, const void *items)
{
    bool only_counting = *count == 0 || !items;
    if (only_counting || *count > available)
        *count = available;
    return only_counting ? 0 : *count;
}

/* Fills the program's structure from `values`, but keeps its type and its pNext chain. */
// NOLINTBEGIN(bugprone-macro-parentheses): the variable arguments are an initialiser list
#define API_FILL(out, ...) \
    (*(out) = (__typeof__(*(out))){.stype = (out)->stype, .pNext = (out)->pNext, __VA_ARGS__})
// NOLINTEND(bugprone-macro-parentheses)
