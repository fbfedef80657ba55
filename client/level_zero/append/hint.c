/* Prefetches and advice, which change where shared memory lies and never what it holds. */
#include "client/level_zero/queue/append.h"

/* The runtime moves the range that a command uses, so a prefetch has nothing else to do. */
ze_result_t zeCommandListAppendMemoryPrefetch(ze_command_list_handle_t hCommandList,
                                              const void *ptr, size_t size)
{
    struct append_call call = {.list = hCommandList};
    ze_result_t result = append_check(&call);
    if (result || !ptr)
        return result ? result : result_null_pointer();
    xpud_pointer_info block = xpud_pointer_query(hCommandList->context->backing, ptr);
    if (block.kind != XPUD_MEMORY_SHARED || size == 0)
        return ZE_RESULT_SUCCESS;
    struct list_command *command = append_new_command(&call, sizeof *command);
    if (command)
        command->runtime.access.ranges[0] = (struct migration_range){
            .start = ptr, .size = MIN(size, (uintptr_t)block.base + block.size - (uintptr_t)ptr)};
    return append_command(&call, command);
}

struct advice_command {
    struct list_command base;
    const void *pointer;
    enum migration_advice advice;
};

static xpud_status submit_advice(struct list_command *command, UNUSED xpud_queue *queue,
                                 UNUSED xpud_event *job)
{
    struct advice_command *advice = CONTAINER_OF(command, struct advice_command, base);
    migration_advise(advice->pointer, advice->advice);
    return XPUD_OK;
}

/* False for advice about caches and atomics, which has no effect. */
static bool translate_advice(uint32_t advice, enum migration_advice *translated)
{
    switch (advice) {
    case ZE_MEMORY_ADVICE_SET_PREFERRED_LOCATION:
        *translated = MIGRATION_ADVICE_PREFER_DEVICE;
        return true;
    case ZE_MEMORY_ADVICE_SET_READ_MOSTLY:
    case ZE_MEMORY_ADVICE_SET_SYSTEM_MEMORY_PREFERRED_LOCATION:
        *translated = MIGRATION_ADVICE_PREFER_HOST;
        return true;
    case ZE_MEMORY_ADVICE_CLEAR_PREFERRED_LOCATION:
    case ZE_MEMORY_ADVICE_CLEAR_READ_MOSTLY:
    case ZE_MEMORY_ADVICE_CLEAR_SYSTEM_MEMORY_PREFERRED_LOCATION:
        *translated = MIGRATION_ADVICE_NONE;
        return true;
    default:
        return false;
    }
}

ze_result_t zeCommandListAppendMemAdvise(ze_command_list_handle_t hCommandList,
                                         ze_device_handle_t hDevice, const void *ptr,
                                         UNUSED size_t size, ze_memory_advice_t advice)
{
    struct append_call call = {.list = hCommandList};
    ze_result_t result = append_check(&call);
    if (result || (result = context_check_device(hCommandList->context, hDevice)) || !ptr)
        return result ? result : result_null_pointer();
    enum migration_advice translated;
    if (!translate_advice(advice, &translated))
        return ZE_RESULT_SUCCESS;
    struct advice_command *command = append_new_command(&call, sizeof *command);
    if (!command)
        return result_no_memory();
    command->pointer = ptr;
    command->advice = translated;
    command->base.submit = submit_advice;
    return append_command(&call, &command->base);
}
