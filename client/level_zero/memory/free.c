/* Frees memory, once the commands that may use it have ended. */
#include <stdlib.h>

#include "client/level_zero/memory/memory.h"

struct pending_free {
    ze_context_handle_t context; /* a reference */
    void *base;
};

static void finish_free(void *data)
{
    struct pending_free *pending = data;
    /* This fails only in a forked child, which does not have the memory. */
    migration_free(pending->context->backing, pending->base);
    handle_unref(pending->context);
    free(pending);
}

/* If malloc fails, the block stays until its context ends. */
void memory_free_block(ze_context_handle_t context, void *base)
{
    struct pending_free *pending = malloc(sizeof *pending);
    if (!pending)
        return;
    *pending = (struct pending_free){handle_ref(context), base};
    if (!runtime_context_defer(context->runtime, finish_free, pending)) {
        handle_unref(context);
        free(pending);
    }
}

ze_result_t zeMemFree(ze_context_handle_t hContext, void *ptr)
{
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    if (!ptr)
        return result_null_pointer();
    if (!allocation_remove(hContext, ptr, false))
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                           "%p is not the start of an allocation of this context", ptr);
    memory_free_block(hContext, ptr);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemFreeExt(ze_context_handle_t hContext,
                         const ze_memory_free_ext_desc_t *pMemFreeDesc, void *ptr)
{
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    if (!pMemFreeDesc)
        return result_null_pointer();
    /* Any command may use the block. One that waits for the program is left to a deferred free. */
    if (pMemFreeDesc->freePolicy & ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE)
        runtime_context_drain(hContext->runtime);
    return zeMemFree(hContext, ptr);
}
