/* Making and ending contexts. One is charged before it is made, and its end frees all that it had.
 */
#include <pthread.h>

#include "client/cuda/driver/driver.h"
#include "client/cuda/keeper.h"
#include "client/cuda/memory/holding.h"
#include "client/cuda/session/account.h"
#include "client/cuda/session/connection.h"
#include "client/cuda/session/context.h"
#include "client/cuda/work/capture.h"
#include "client/cuda/work/kernels.h"
#include "client/cuda/work/stream.h"

static struct primary {
    pthread_mutex_t lock; /* so that two threads do not both charge it */
    struct cu_context *context;
} primaries[MAX_ORDINALS] = {[0 ... MAX_ORDINALS - 1].lock =
                                 PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};

static enum cu_result begin_creation(struct device *device)
{
    if (!device)
        return CU_OK;
    connection_renew();
    return account_add_context(device);
}

static enum cu_result end_creation(struct device *device, enum cu_result result,
                                   struct cu_context *const *context)
{
    if (device && result == CU_OK) {
        context_add(*context, device);
        keeper_update_timing();
    } else if (device) {
        account_remove_context(device);
    }
    return result;
}

#define CREATE(call)                                 \
    struct device *device = device_get(ordinal);     \
    enum cu_result refusal = begin_creation(device); \
    return refusal ? refusal : end_creation(device, call, context)

enum cu_result cuCtxCreate_v2(struct cu_context **context, unsigned flags, int ordinal)
{
    CREATE(driver.cuCtxCreate_v2(context, flags, ordinal));
}

enum cu_result cuCtxCreate_v3(struct cu_context **context, void *affinities, int count,
                              unsigned flags, int ordinal)
{
    CREATE(driver.cuCtxCreate_v3(context, affinities, count, flags, ordinal));
}

enum cu_result cuCtxCreate_v4(struct cu_context **context, void *options, unsigned flags,
                              int ordinal)
{
    CREATE(driver.cuCtxCreate_v4(context, options, flags, ordinal));
}

static enum cu_result create_primary(struct cu_context **context, int ordinal)
{
    CREATE(driver.cuDevicePrimaryCtxRetain(context, ordinal));
}

static bool primary_is_active(int ordinal)
{
    unsigned flags;
    int is_active;
    return driver.cuDevicePrimaryCtxGetState(ordinal, &flags, &is_active) == CU_OK && is_active;
}

enum cu_result cuDevicePrimaryCtxRetain(struct cu_context **context, int ordinal)
{
    if (!device_get(ordinal))
        return driver.cuDevicePrimaryCtxRetain(context, ordinal);
    struct primary *primary = &primaries[ordinal];
    pthread_mutex_lock(&primary->lock);
    enum cu_result result = primary_is_active(ordinal)
                                ? driver.cuDevicePrimaryCtxRetain(context, ordinal)
                                : create_primary(context, ordinal);
    if (result == CU_OK)
        primary->context = *context;
    pthread_mutex_unlock(&primary->lock);
    if (result == CU_OK)
        context_device(*context);
    return result;
}

/* ---- Ending. The captures' lock keeps the watcher away from the context's streams. ---- */

static void forget(struct cu_context *context)
{
    streams_forget_context(context);
    kernels_forget_handles();
    holding_release_context(context);
    context_remove(context);
}

/* Only the driver knows whether the release is the last. */
static enum cu_result end_primary(enum cu_result (*call)(int), int ordinal)
{
    if (!device_get(ordinal))
        return call(ordinal);
    struct primary *primary = &primaries[ordinal];
    pthread_mutex_lock(&primary->lock);
    capture_lock_exclusive();
    enum cu_result result = call(ordinal);
    if (primary->context && !primary_is_active(ordinal))
        forget(primary->context);
    capture_unlock();
    pthread_mutex_unlock(&primary->lock);
    return result;
}

enum cu_result cuDevicePrimaryCtxRelease(int ordinal)
{
    return end_primary(driver.cuDevicePrimaryCtxRelease, ordinal);
}

enum cu_result cuDevicePrimaryCtxRelease_v2(int ordinal)
{
    return end_primary(driver.cuDevicePrimaryCtxRelease_v2, ordinal);
}

enum cu_result cuDevicePrimaryCtxReset(int ordinal)
{
    return end_primary(driver.cuDevicePrimaryCtxReset, ordinal);
}

enum cu_result cuDevicePrimaryCtxReset_v2(int ordinal)
{
    return end_primary(driver.cuDevicePrimaryCtxReset_v2, ordinal);
}

static enum cu_result end_context(enum cu_result (*call)(struct cu_context *),
                                  struct cu_context *context)
{
    if (!device_any_known() || !context)
        return call(context);
    capture_lock_exclusive();
    enum cu_result result = call(context);
    if (result == CU_OK)
        forget(context);
    capture_unlock();
    return result;
}

enum cu_result cuCtxDestroy(struct cu_context *context)
{
    return end_context(driver.cuCtxDestroy, context);
}

enum cu_result cuCtxDestroy_v2(struct cu_context *context)
{
    return end_context(driver.cuCtxDestroy_v2, context);
}

/* A context that outlives this is found again at its next use. */
enum cu_result cuCtxDetach(struct cu_context *context)
{
    return end_context(driver.cuCtxDetach, context);
}

/* What was allocated in a green context belongs to the primary one, and stays. */
enum cu_result cuGreenCtxDestroy(void *green)
{
    struct cu_context *context;
    if (!device_any_known() || driver.cuCtxFromGreenCtx(&context, green) != CU_OK)
        return driver.cuGreenCtxDestroy(green);
    capture_lock_exclusive();
    enum cu_result result = driver.cuGreenCtxDestroy(green);
    if (result == CU_OK) {
        streams_forget_context(context);
        context_remove(context);
    }
    capture_unlock();
    return result;
}
