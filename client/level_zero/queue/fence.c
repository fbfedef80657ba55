#include "client/level_zero/queue/fence.h"

#include <stdlib.h>

#include "client/level_zero/event/host_wait.h"

struct _ze_fence_handle_t {
    struct handle handle;
    ze_context_handle_t context; /* a reference */
    const struct engine *engine; /* only compared, since the command queue may be destroyed first */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t was_submitted;
    bool submitted;
    struct runtime_event *command; /* a reference, or NULL */
};

static void fence_destroy(struct handle *handle)
{
    ze_fence_handle_t fence = CONTAINER_OF(handle, struct _ze_fence_handle_t, handle);
    runtime_event_unref(fence->command);
    pthread_cond_destroy(&fence->was_submitted);
    handle_unref(fence->context);
    free(fence);
}

ze_result_t fence_new(const struct engine *engine, const ze_fence_desc_t *desc,
                      ze_fence_handle_t *created)
{
    if (!desc || !created)
        return result_null_pointer();
    if (desc->flags & ~ZE_FENCE_FLAG_SIGNALED)
        return result_fail(ZE_RESULT_ERROR_INVALID_ENUMERATION, "unknown fence flags 0x%x",
                           desc->flags);
    ze_fence_handle_t fence = malloc(sizeof *fence);
    if (!fence)
        return result_no_memory();
    *fence = (struct _ze_fence_handle_t){
        .context = handle_ref(engine->context),
        .engine = engine,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .was_submitted = PTHREAD_COND_INITIALIZER,
        .submitted = desc->flags & ZE_FENCE_FLAG_SIGNALED,
    };
    handle_init(&fence->handle, HANDLE_FENCE, fence_destroy);
    *created = fence;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeFenceDestroy(ze_fence_handle_t hFence)
{
    return handle_release(hFence, HANDLE_FENCE);
}

ze_result_t fence_check(ze_fence_handle_t fence, const struct engine *engine)
{
    if (fence && !handle_is(fence, HANDLE_FENCE))
        return result_bad_handle();
    if (fence && fence->engine != engine)
        return result_fail(ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
                           "the fence belongs to another command queue");
    return ZE_RESULT_SUCCESS;
}

static void set_state(ze_fence_handle_t fence, bool submitted, struct runtime_event *command)
{
    pthread_mutex_lock(&fence->lock);
    struct runtime_event *replaced = fence->command;
    fence->submitted = submitted;
    fence->command = command;
    pthread_cond_broadcast(&fence->was_submitted);
    pthread_mutex_unlock(&fence->lock);
    runtime_event_unref(replaced);
}

void fence_signal_after(ze_fence_handle_t fence, struct runtime_event *command)
{
    set_state(fence, true, command);
}

ze_result_t zeFenceReset(ze_fence_handle_t hFence)
{
    if (!handle_is(hFence, HANDLE_FENCE))
        return result_bad_handle();
    set_state(hFence, false, NULL);
    return ZE_RESULT_SUCCESS;
}

/* Another thread may have yet to submit the fence. */
static xpud_status wait_for_fence(void *subject, uint64_t timeout_ns)
{
    ze_fence_handle_t fence = subject;
    pthread_mutex_lock(&fence->lock);
    if (!fence->submitted && timeout_ns > 0) {
        uint64_t deadline_ns = monotonic_ns() + timeout_ns;
        struct timespec deadline = timespec_from_ns(deadline_ns);
        while (!fence->submitted && pthread_cond_clockwait(&fence->was_submitted, &fence->lock,
                                                           CLOCK_MONOTONIC, &deadline) == 0)
            ;
        uint64_t now_ns = monotonic_ns();
        timeout_ns = deadline_ns - MIN(now_ns, deadline_ns);
    }
    xpud_status status = fence->submitted ? XPUD_OK : XPUD_ERROR_NOT_READY;
    struct runtime_event *command = runtime_event_ref(fence->command);
    pthread_mutex_unlock(&fence->lock);
    if (command)
        status = runtime_event_wait(command, timeout_ns);
    runtime_event_unref(command);
    return status;
}

ze_result_t zeFenceHostSynchronize(ze_fence_handle_t hFence, uint64_t timeout)
{
    if (!handle_is(hFence, HANDLE_FENCE))
        return result_bad_handle();
    return host_wait(hFence->context, wait_for_fence, hFence, timeout);
}

ze_result_t zeFenceQueryStatus(ze_fence_handle_t hFence)
{
    return zeFenceHostSynchronize(hFence, 0);
}
