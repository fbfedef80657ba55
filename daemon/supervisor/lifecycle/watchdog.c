#include "daemon/supervisor/lifecycle/watchdog.h"

#include "daemon/config/config.h"
#include "daemon/supervisor/lifecycle/evacuation.h"
#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/recovery/device_check.h"

#define INTERVAL_MS 1000

static void on_pong(struct call *call, UNUSED const struct answer *answer)
{
    CONTAINER_OF(call, struct worker, ping_call)->pinging = false;
}

/* The worker's main thread answers a ping, and checks its other threads when it does. */
static void check_responsive(struct worker *worker, uint64_t now_ms)
{
    uint64_t timeout_ns = worker->server->config->driver_timeout_ns;
    /* If it was we who were held up, the answer is waiting. */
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

bool watchdog_stop_if_unused_for(struct worker *worker, uint64_t unused_ms)
{
    uint64_t now_ms = uv_now(&worker->server->loop);
    if (worker->contexts.count > 0 || slab_any_needs_process(worker)) {
        worker->unused_since_ms = now_ms;
        return false;
    }
    if (!worker->channel || worker->exit_expected || now_ms - worker->unused_since_ms < unused_ms)
        return false;
    worker->exit_expected = true;
    worker_kill(worker, NULL);
    return true;
}

void watchdog_stop_if_unused(struct worker *worker)
{
    if (worker->on_trial)
        return;
    /* An idle worker would keep everyone else from a device that takes one process at a time. */
    bool keep_warm = worker->role == WORKER_OPEN && !worker->device->description.exclusive;
    watchdog_stop_if_unused_for(worker,
                                keep_warm ? worker->server->config->keep_warm_ns / NS_PER_MS : 0);
}

static bool is_spent(const struct worker *worker)
{
    return worker->role != WORKER_OPEN && !worker->child && !worker->on_trial &&
           worker->contexts.count == 0 && worker->modules.count == 0 &&
           list_is_empty(&worker->slabs);
}

static void on_tick(uv_timer_t *timer)
{
    struct server *server = timer->data;
    bool more_to_watch = false;
    list_for_each (worker, &server->workers, struct worker, link) {
        worker_start_if_needed(worker);
        evacuation_continue(worker);
        check_responsive(worker, uv_now(&server->loop));
        slab_trim_pool(worker, SLAB_KEEP_MS);
        watchdog_stop_if_unused(worker);
        trial_continue(worker);
        more_to_watch |= worker->child || worker->on_trial || worker->role != WORKER_OPEN;
        if (is_spent(worker))
            worker_free(worker);
    }
    bool restart_is_due = uv_timer_get_due_in(timer) < INTERVAL_MS;
    if (!more_to_watch && !restart_is_due)
        uv_timer_stop(timer);
}

void watchdog_start(struct server *server)
{
    if (!uv_is_active((uv_handle_t *)&server->watchdog_timer))
        uv_timer_start(&server->watchdog_timer, on_tick, INTERVAL_MS, INTERVAL_MS);
}

void watchdog_run_within(struct server *server, uint64_t delay_ms)
{
    watchdog_start(server);
    if (delay_ms < uv_timer_get_due_in(&server->watchdog_timer))
        uv_timer_start(&server->watchdog_timer, on_tick, delay_ms, INTERVAL_MS);
}
