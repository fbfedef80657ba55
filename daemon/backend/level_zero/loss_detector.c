#include "daemon/backend/level_zero/loss_detector.h"

#include "proto/base/util.h"

#define CHECK_PERIOD_NS (50 * NS_PER_MS)

/*
 * The waiting thread waits for WAIT_NS. Intel's driver spins meanwhile, so the thread starts only
 * after WAIT_AFTER_NS without progress, and at most once in WAIT_PERIOD_NS.
 */
#define WAIT_NS (600 * NS_PER_MS)
#define WAIT_AFTER_NS NS_PER_S
#define WAIT_PERIOD_NS (10 * NS_PER_S)

void loss_detector_init(struct loss_detector *loss_detector,
                        const struct level_zero_context *context)
{
    *loss_detector = (struct loss_detector){.context = context, .waited = ZE_RESULT_SUCCESS};
}

void loss_detector_fini(struct loss_detector *loss_detector)
{
    if (loss_detector->has_waiter)
        pthread_join(loss_detector->waiter, NULL);
    loss_detector->has_waiter = false;
}

static void *wait_on_unsignalled_event(void *data)
{
    struct loss_detector *loss_detector = data;
    struct failure ignored;
    ze_event_pool_handle_t pool =
        level_zero_context_new_event_pool(loss_detector->context, 1, &ignored);
    if (!pool)
        return NULL;
    ze_event_handle_t event = level_zero_context_new_event(pool, 0, &ignored);
    if (event) {
        atomic_store(&loss_detector->waited, zeEventHostSynchronize(event, WAIT_NS));
        zeEventDestroy(event);
    }
    zeEventPoolDestroy(pool);
    return NULL;
}

/* Starts the waiting thread, unless the last one still runs. A failure is retried next period. */
static void start_waiter(struct loss_detector *loss_detector)
{
    if (loss_detector->has_waiter && pthread_tryjoin_np(loss_detector->waiter, NULL) != 0)
        return;
    loss_detector->has_waiter =
        pthread_create(&loss_detector->waiter, NULL, wait_on_unsignalled_event, loss_detector) == 0;
}

static bool is_loss(ze_result_t result)
{
    return result == ZE_RESULT_ERROR_DEVICE_LOST || result == ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET;
}

bool loss_detector_check(struct loss_detector *loss_detector, uint64_t since_ns, uint64_t now_ns,
                         struct failure *failure)
{
    if (now_ns < since_ns + CHECK_PERIOD_NS || now_ns < loss_detector->next_check_ns)
        return true;
    loss_detector->next_check_ns = now_ns + CHECK_PERIOD_NS;

    ze_result_t result = zeDeviceGetStatus(loss_detector->context->device->handle);
    if (api_is_missing(result)) {
        result = atomic_load(&loss_detector->waited);
        if (!is_loss(result))
            result = zeContextGetStatus(loss_detector->context->handle);
        if (!is_loss(result) &&
            now_ns >= MAX(since_ns + WAIT_AFTER_NS, loss_detector->next_wait_ns)) {
            loss_detector->next_wait_ns = now_ns + WAIT_PERIOD_NS;
            start_waiter(loss_detector);
        }
    }
    return !is_loss(result) || api_check(result, "finish the job", failure);
}
