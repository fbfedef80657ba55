#include "daemon/worker/resources/call_pool.h"

#include "daemon/worker/process/report.h"

void call_pool_init(struct call_pool *pool, uv_loop_t *loop, const struct worker_device *device)
{
    pool->loop = loop;
    pool->device = device;
    for (size_t i = 0; i < CALL_CLASS_COUNT; i++) {
        list_init(&pool->waiting[i]);
        list_init(&pool->running[i]);
    }
}

static void run_call(uv_work_t *work)
{
    struct blocking_call *call = CONTAINER_OF(work, struct blocking_call, work);
    call->run(call);
}

static void finish_call(uv_work_t *work, int status);

static void start_waiting_calls(struct call_pool *pool, enum call_class class)
{
    struct list *waiting = &pool->waiting[class];
    struct list *running = &pool->running[class];
    while (list_length(running) < THREADS_PER_CALL_CLASS && !list_is_empty(waiting)) {
        struct blocking_call *call = CONTAINER_OF(list_shift(waiting), struct blocking_call, link);
        call->since_ns = monotonic_ns();
        call->spans_before = pool->device->spans_started;
        list_append(running, &call->link);
        uv_queue_work(pool->loop, &call->work, run_call, finish_call);
    }
}

static void finish_call(uv_work_t *work, UNUSED int status)
{
    struct blocking_call *call = CONTAINER_OF(work, struct blocking_call, work);
    list_remove(&call->link);
    start_waiting_calls(call->pool, call->class);
    call->finish(call);
}

void call_pool_submit(struct call_pool *pool, struct blocking_call *call)
{
    call->pool = pool;
    list_append(&pool->waiting[call->class], &call->link);
    start_waiting_calls(pool, call->class);
}

void call_pool_abort_if_hung(struct call_pool *pool, uint64_t timeout_ns, uint64_t oldest_span)
{
    uint64_t now_ns = monotonic_ns();
    for (size_t i = 0; i < CALL_CLASS_COUNT; i++) {
        list_for_each (call, &pool->running[i], struct blocking_call, link) {
            if (atomic_exchange(&call->progressed, false) || oldest_span <= call->spans_before)
                call->since_ns = now_ns;
            if (now_ns - call->since_ns > timeout_ns)
                worker_abort_hung(timeout_ns);
        }
    }
}
