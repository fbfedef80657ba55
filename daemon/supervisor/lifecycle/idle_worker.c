#include "daemon/supervisor/lifecycle/idle_worker.h"

#include "daemon/supervisor/memory/slab.h"

static bool stop_if_idle_for(struct worker *worker, uint64_t unused_ms)
{
    uint64_t now_ms = uv_now(&worker->services->loop);
    if (worker->contexts.count > 0 || slab_any_needs_process(worker) ||
        residence_is_moving(worker->share->residence)) {
        worker->unused_since_ms = now_ms;
        return false;
    }
    if (!worker->channel || worker->exit_expected || now_ms - worker->unused_since_ms < unused_ms)
        return false;
    worker->exit_expected = true;
    worker_kill(worker, NULL);
    return true;
}

bool worker_stop_if_idle(struct worker *worker)
{
    return stop_if_idle_for(worker, 0);
}

void worker_stop_if_idle_too_long(struct worker *worker)
{
    if (worker->checks_device)
        return;
    /* An idle worker would keep everyone else from a device that takes one process at a time. */
    bool keep_warm = worker->role == WORKER_OPEN && !worker->device->description.exclusive;
    stop_if_idle_for(worker, keep_warm ? worker->services->config->keep_warm_ns / NS_PER_MS : 0);
}
