#include "daemon/supervisor/lifecycle/watchdog.h"

#include <string.h>

#include "daemon/config/config.h"
#include "daemon/supervisor/lifecycle/evacuation.h"
#include "daemon/supervisor/lifecycle/idle_worker.h"
#include "daemon/supervisor/lifecycle/worker_process.h"
#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/queues/queue.h"
#include "daemon/supervisor/recovery/device_check.h"
#include "daemon/supervisor/workers/worker.h"

static void on_pong(struct call *call, UNUSED const struct answer *answer)
{
    CONTAINER_OF(call, struct worker, ping_call)->pinging = false;
}

/*
 * A GPU's driver may block a call until a running kernel ends, which is no hang. Returns how long
 * that excuses a worker's silence: until the first of its kernels could reach a time limit, which
 * the worker cannot enforce meanwhile. Returns 0 if no kernel is running, or one is no longer
 * wanted.
 */
static uint64_t excused_silence_ns(const struct worker *worker)
{
    const Xpud__Device *device = &worker->device->description;
    if (strcmp(device->properties->device_type, "cpu") == 0 && device->uses_host_memory)
        return 0; /* its driver is ours, and waits for no kernel */
    bool any_running = false;
    uint64_t shortest_limit_ns = CONFIG_UNLIMITED;
    for (size_t i = 0; i < worker->contexts.count; i++) {
        const struct context *context = worker->contexts.entries[i].value;
        for (size_t j = 0; j < context->queues.count; j++) {
            const struct queue *queue = context->queues.entries[j].value;
            const struct queue_state state = queue_read_state(queue);
            bool running = !queue->failed && queue_may_be_running_kernel(queue, &state);
            if (state.has_runaway || (running && context->closed))
                return 0;
            any_running |= running;
            if (running)
                shortest_limit_ns = MIN(shortest_limit_ns, queue->settings.run_limit_ns);
        }
    }
    return any_running ? shortest_limit_ns : 0;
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
        return;
    }
    uint64_t silence_ns = (now_ms - worker->heard_ms) * NS_PER_MS;
    if (silence_ns >= timeout_ns && silence_ns - timeout_ns >= excused_silence_ns(worker)) {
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
