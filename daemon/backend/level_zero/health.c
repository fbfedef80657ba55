#include "daemon/backend/level_zero/health.h"

#include "proto/base/util.h"

#define CHECK_PERIOD_NS (50 * NS_PER_MS)

/* Intel's driver spins while it waits, so this is kept for long jobs, and done seldom. */
#define WAIT_NS (600 * NS_PER_MS)
#define WAIT_AFTER_NS NS_PER_S
#define WAIT_PERIOD_NS (10 * NS_PER_S)

void health_init(struct health *health, const struct context *context)
{
    *health = (struct health){.context = context, .waited = ZE_RESULT_SUCCESS};
}

void health_fini(struct health *health)
{
    if (health->has_waiter)
        pthread_join(health->waiter, NULL);
    health->has_waiter = false;
}

static void *wait_for_nothing(void *data)
{
    struct health *health = data;
    struct failure ignored;
    ze_event_pool_handle_t pool = context_new_event_pool(health->context, 1, &ignored);
    if (!pool)
        return NULL;
    ze_event_handle_t event = context_new_event(pool, 0, &ignored);
    if (event) {
        atomic_store(&health->waited, zeEventHostSynchronize(event, WAIT_NS));
        zeEventDestroy(event);
    }
    zeEventPoolDestroy(pool);
    return NULL;
}

/* If it cannot start, the next period tries again. */
static void start_waiter(struct health *health)
{
    if (health->has_waiter && pthread_tryjoin_np(health->waiter, NULL) != 0)
        return;
    health->has_waiter = pthread_create(&health->waiter, NULL, wait_for_nothing, health) == 0;
}

static bool is_loss(ze_result_t result)
{
    return result == ZE_RESULT_ERROR_DEVICE_LOST || result == ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET;
}

bool health_check(struct health *health, uint64_t since_ns, uint64_t now_ns,
                  struct failure *failure)
{
    if (now_ns < since_ns + CHECK_PERIOD_NS || now_ns < health->next_check_ns)
        return true;
    health->next_check_ns = now_ns + CHECK_PERIOD_NS;

    ze_result_t result = zeDeviceGetStatus(health->context->device->handle);
    if (api_is_missing(result)) {
        result = atomic_load(&health->waited);
        if (!is_loss(result))
            result = zeContextGetStatus(health->context->handle);
        if (!is_loss(result) && now_ns >= MAX(since_ns + WAIT_AFTER_NS, health->next_wait_ns)) {
            health->next_wait_ns = now_ns + WAIT_PERIOD_NS;
            start_waiter(health);
        }
    }
    return !is_loss(result) || api_check(result, "finish the job", failure);
}
