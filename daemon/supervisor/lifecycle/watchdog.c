#include "daemon/supervisor/lifecycle/watchdog.h"

#include "daemon/config/config.h"
#include "daemon/supervisor/lifecycle/evacuation.h"
#include "daemon/supervisor/lifecycle/idle_worker.h"
#include "daemon/supervisor/lifecycle/worker_process.h"
#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/recovery/device_check.h"
#include "daemon/supervisor/workers/worker.h"

static void on_pong(struct call *call, UNUSED const struct answer *answer)
{
    CONTAINER_OF(call, struct worker, ping_call)->pinging = false;
}

/* The worker's main thread answers a ping, and checks its other threads when it does. */
static void check_responsive(struct worker *worker, uint64_t now_ms)
{
    uint64_t timeout_ns = worker->services->config->driver_timeout_ns;
    /* If the supervisor itself was delayed, the answer is already in the socket. */
    if (worker->pinging && worker->channel)
        channel_receive_pending(worker->channel);
    if (!worker->channel || worker->exit_expected)
        return;
    if (!worker->pinging) {
        worker->pinging = true;
        worker->heard_ms = now_ms;
        worker_ping(worker, &worker->ping_call, on_pong);
    } else if (now_ms - worker->heard_ms >= timeout_ns / NS_PER_MS) {
        struct failure why;
        fail(&why, DEVICE_FAULT, DRIVER_HANG_WORDS " within %s", text_duration(timeout_ns).text);
        worker_kill_hung(worker, &why);
    }
}

static bool is_spent(const struct worker *worker)
{
    return worker->role != WORKER_OPEN && !worker->child && !worker->checks_device &&
           worker->contexts.count == 0 && worker->modules.count == 0 &&
           list_is_empty(&worker->slabs);
}

bool watchdog_check_workers(struct worker_table *table)
{
    struct failure ignored; /* a failed start is logged, and marks the device */
    bool more_to_watch = false;
    list_for_each (worker, &table->all, struct worker, link) {
        worker_start_if_needed(worker);
        evacuation_continue(worker);
        check_responsive(worker, uv_now(&table->services->loop));
        slab_trim_pool(worker, SLAB_KEEP_MS);
        worker_stop_if_idle_too_long(worker);
        if (device_check_needs_start(worker))
            worker_ensure_running(worker, &ignored);
        more_to_watch |= worker->child || worker->checks_device || worker->role != WORKER_OPEN;
        if (is_spent(worker))
            worker_free(worker);
    }
    return more_to_watch;
}
