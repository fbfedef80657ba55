#include "daemon/backend/level_zero/zeroing.h"

#include "daemon/backend/level_zero/device.h"
#include "daemon/backend/level_zero/fill.h"
#include "proto/base/util.h"

void zeroing_init(struct level_zero_zeroing *zeroing, struct level_zero_device *device)
{
    *zeroing =
        (struct level_zero_zeroing){.lock = PTHREAD_MUTEX_INITIALIZER, .list.device = device};
}

void zeroing_fini(struct level_zero_zeroing *zeroing)
{
    if (zeroing->list.handle)
        zeCommandListDestroy(zeroing->list.handle);
    if (zeroing->event)
        zeEventDestroy(zeroing->event);
    if (zeroing->pool)
        zeEventPoolDestroy(zeroing->pool);
}

static bool create_list_and_event(struct level_zero_zeroing *zeroing, struct failure *failure)
{
    const struct level_zero_context *context = &zeroing->list.device->context;
    if (!zeroing->list.handle)
        zeroing->list.handle = level_zero_context_new_immediate_list(
            context, &context->copy, ZE_COMMAND_QUEUE_PRIORITY_NORMAL, failure);
    if (zeroing->list.handle && !zeroing->pool)
        zeroing->pool = level_zero_context_new_event_pool(context, 1, failure);
    if (zeroing->pool && !zeroing->event)
        zeroing->event = level_zero_context_new_event(zeroing->pool, 0, failure);
    return zeroing->event != NULL;
}

/*
 * Starts zeroing a range. A copy engine uses 64-bit addresses, so xpud's own fill kernel is needed
 * only where zeroing runs on the compute engine.
 */
static bool start_piece(struct level_zero_zeroing *zeroing, uint64_t address, uint64_t size,
                        struct failure *failure)
{
    static uint8_t zero;
    struct level_zero_device *device = zeroing->list.device;
    struct level_zero_module *module =
        transfer_kernels_get(&device->allocator.transfer, TRANSFER_FOR_ZEROING);
    if (!module || device->context.copy.ordinal != device->context.compute.ordinal)
        return api_check(zeCommandListAppendMemoryFill(zeroing->list.handle,
                                                       address_to_pointer(address), &zero, 1, size,
                                                       zeroing->event, 0, NULL),
                         "zero device memory", failure);

    const Xpud__Fill fill = {.destination = address, .size = size, .pattern = {1, &zero}};
    struct transfer_launch launch;
    transfer_launch_init(&launch, module,
                         &(struct backend_job){.kind = JOB_KIND_FILL, .fill = &fill});
    struct job_chain chain = {.list = &zeroing->list, .end = zeroing->event};
    return job_chain_add_only(&chain, &launch.job, NULL, 0, failure);
}

static bool finish_piece(struct level_zero_zeroing *zeroing, struct failure *failure)
{
    ze_result_t result = zeEventHostSynchronize(zeroing->event, UINT64_MAX);
    if (result == ZE_RESULT_SUCCESS)
        result = zeEventHostReset(zeroing->event);
    return api_check(result, "zero device memory", failure);
}

bool zeroing_run(struct level_zero_zeroing *zeroing, uint64_t address, uint64_t size,
                 struct failure *failure)
{
    pthread_mutex_lock(&zeroing->lock);
    bool zeroed = create_list_and_event(zeroing, failure);
    for (uint64_t done = 0; zeroed && done < size; done += FILL_PIECE_BYTES)
        zeroed =
            start_piece(zeroing, address + done, MIN(size - done, FILL_PIECE_BYTES), failure) &&
            finish_piece(zeroing, failure);
    pthread_mutex_unlock(&zeroing->lock);
    return zeroed;
}
