#include "client/cuda/suspension.h"

#include "client/cuda/driver/driver.h"
#include "client/cuda/memory/cached.h"
#include "client/cuda/memory/holding.h"
#include "client/cuda/session/account.h"
#include "client/cuda/session/connection.h"
#include "client/cuda/work/capture.h"
#include "proto/base/util.h"

/* How long the program's captures, and then its kernels, have to end. */
#define PATIENCE_S 10

static bool is_suspended;

static bool check_driver(enum cu_result result, const char *what, struct failure *failure)
{
    return result == CU_OK || fail(failure, UNSUPPORTED, "the NVIDIA driver could not %s: %s", what,
                                   driver_result_name(result));
}

/* The driver itself would move shared memory, and leave the other process with the old copy. */
static bool check_movable(struct failure *failure)
{
    int state;
    enum cu_result result = driver.cuCheckpointProcessGetState(getpid(), &state);
    if (result == CU_NOT_SUPPORTED)
        return fail(failure, UNSUPPORTED,
                    "this NVIDIA driver cannot move a program's memory; that needs release 570");
    enum bond bond = pools_any_shared() ? BOND_SHARED : holding_any_bond();
    if (bond == BOND_MANAGED)
        return fail(failure, UNSUPPORTED, "it has managed memory, which the driver cannot move");
    if (bond == BOND_SHARED)
        return fail(failure, UNSUPPORTED, "it shares device memory with another process");
    return check_driver(result, "tell the program's state", failure);
}

static bool move_out(struct failure *failure)
{
    struct cu_checkpoint_options options = {.lock_timeout_ms = PATIENCE_S * 1000};
    struct cu_checkpoint_options none = {0};
    enum cu_result result = driver.cuCheckpointProcessLock(getpid(), &options);
    if (result == CU_NOT_READY)
        return fail(failure, NOT_READY, "its kernels did not end within %d s", PATIENCE_S);
    if (!check_driver(result, "hold the program back", failure))
        return false;
    result = driver.cuCheckpointProcessCheckpoint(getpid(), &none);
    if (result != CU_OK)
        driver.cuCheckpointProcessUnlock(getpid(), &none);
    return check_driver(result, "move its memory to the host", failure);
}

/* A thread that blocked in the driver with one of these locks would keep us from resuming. */
static bool suspend(struct failure *failure)
{
    if (!capture_lock_when_none_open(PATIENCE_S * NS_PER_S))
        return fail(failure, NOT_READY, "it has been capturing a graph for %d s", PATIENCE_S);
    account_lock();
    is_suspended = check_movable(failure) && move_out(failure);
    if (!is_suspended) {
        account_unlock();
        capture_unlock();
        return false;
    }
    device_for_each(device) account_suspend(device);
    return true;
}

static bool move_in(struct failure *failure)
{
    struct cu_checkpoint_options none = {0};
    int state = CU_PROCESS_CHECKPOINTED;
    driver.cuCheckpointProcessGetState(getpid(), &state);
    return (state != CU_PROCESS_CHECKPOINTED ||
            check_driver(driver.cuCheckpointProcessRestore(getpid(), &none), "move its memory back",
                         failure)) &&
           (state == CU_PROCESS_RUNNING ||
            check_driver(driver.cuCheckpointProcessUnlock(getpid(), &none), "let the program go on",
                         failure));
}

static bool resume(struct failure *failure)
{
    bool ok = true;
    device_for_each(device) ok = ok && account_resume(device, failure);
    if (!ok || !move_in(failure)) {
        device_for_each(device) account_suspend(device);
        return false;
    }
    is_suspended = false;
    account_unlock();
    capture_unlock();
    return true;
}

static void report(uint64_t order, const struct failure *failure)
{
    Xpud__Failure cause;
    Xpud__SuspensionReport message = XPUD__SUSPENSION_REPORT__INIT;
    message.order = order;
    if (failure) {
        cause = failure_to_message(failure);
        message.failure = &cause;
    }
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_REPORT_SUSPENSION;
    request.report_suspension = &message;
    connection_tell(&request);
}

/* With no order at all, as after the daemon has gone, resuming is tried until it works. */
bool suspension_follow_orders(void)
{
    static uint64_t last_order;
    static uint64_t tried_ns;
    uint64_t order = 0;
    device_for_each(device) order = MAX(order, device->page->suspension);
    bool is_stranded = order == 0 && is_suspended && monotonic_ns() > tried_ns + NS_PER_S;
    if (order == last_order && !is_stranded)
        return is_suspended;
    last_order = order;

    struct failure failure;
    const bool is_wanted = order & PROGRAM_SUSPEND;
    bool ok = is_wanted == is_suspended || (is_wanted ? suspend(&failure) : resume(&failure));
    tried_ns = monotonic_ns();
    if (order != 0)
        report(order, ok ? NULL : &failure);
    return is_suspended;
}
