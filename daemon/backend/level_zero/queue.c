#include "daemon/backend/level_zero/queue.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/backend/level_zero/device.h"
#include "daemon/backend/level_zero/fill.h"
#include "daemon/backend/level_zero/module.h"

/*
 * A job's event may be reset only when the next job, which waits for it, has ended too. With one
 * slot more than there are jobs in flight, that is so by the time the slot comes round again.
 */
#define SLOT_COUNT (BACKEND_QUEUE_DEPTH + 1)

/* Intel's driver keeps an allocation for each fill of a wide pattern until its list is gone. */
#define WIDE_FILLS_PER_LIST 256

struct slot {
    ze_event_handle_t end;   /* signalled by the job's last command */
    ze_event_handle_t begin; /* by its first, if it has several; made on first use */
    bool end_used;           /* these two say which events have to be reset */
    bool begin_used;
    uint64_t submitted_ns;
};

struct backend_queue {
    struct backend_device *device;
    struct list link; /* in closed_queues */
    ze_command_list_handle_t list;
    uint32_t wide_fills;
    ze_event_pool_handle_t pool;
    uint8_t *seeds; /* pinned, FILL_SEED_BYTES for each slot; made on first use */

    uint64_t submitted; /* jobs, counted for ever */
    uint64_t ended;
    uint64_t running_ns;      /* when the oldest job was last seen running, or 0 */
    uint64_t progress_ns;     /* when a job was last seen to have ended */
    uint64_t busy_until_ns;   /* the job before the oldest did not end before this */
    uint64_t reported_end_ns; /* the best guess at when it did */
    struct slot slots[SLOT_COUNT];
};

/* The events of one command. */
struct links {
    ze_event_handle_t signal;
    uint32_t wait_count;
    ze_event_handle_t *waits;
};

static void queue_free(struct backend_queue *queue)
{
    if (queue->list)
        zeCommandListDestroy(queue->list);
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        if (queue->slots[i].end)
            zeEventDestroy(queue->slots[i].end);
        if (queue->slots[i].begin)
            zeEventDestroy(queue->slots[i].begin);
    }
    if (queue->pool)
        zeEventPoolDestroy(queue->pool);
    if (queue->seeds)
        zeMemFree(queue->device->context.handle, queue->seeds);
    free(queue);
}

static bool queue_init(struct backend_queue *queue, struct failure *failure)
{
    const struct context *context = &queue->device->context;
    queue->pool = context_new_event_pool(context, 2 * SLOT_COUNT, failure);
    if (!queue->pool)
        return false;
    for (uint32_t i = 0; i < SLOT_COUNT; i++) {
        queue->slots[i].end = context_new_event(queue->pool, i, failure);
        if (!queue->slots[i].end)
            return false;
    }
    queue->list = context_new_list(context, &context->compute, failure);
    return queue->list != NULL;
}

struct backend_queue *queue_open(struct backend_device *device, UNUSED Xpud__Priority priority,
                                 struct failure *failure)
{
    if (!list_is_empty(&device->closed_queues))
        return CONTAINER_OF(list_shift(&device->closed_queues), struct backend_queue, link);

    struct backend_queue *queue = calloc(1, sizeof *queue);
    if (!queue) {
        fail_no_memory(failure);
        return NULL;
    }
    queue->device = device;
    if (!queue_init(queue, failure)) {
        queue_free(queue);
        return NULL;
    }
    return queue;
}

void queue_close(struct backend_queue *queue)
{
    if (queue)
        list_append(&queue->device->closed_queues, &queue->link);
}

void queue_free_closed(struct backend_device *device)
{
    while (!list_is_empty(&device->closed_queues))
        queue_free(CONTAINER_OF(list_shift(&device->closed_queues), struct backend_queue, link));
}

static bool append_launch(struct backend_queue *queue, const struct backend_job *job,
                          struct links links, struct failure *failure)
{
    const struct launch_plan *plan = job->launch.plan;
    ze_kernel_handle_t kernel =
        module_prepare(job->launch.module, job->launch.kernel, plan, failure);
    if (!kernel)
        return false;
    ze_group_count_t groups = {plan->group_count[0], plan->group_count[1], plan->group_count[2]};
    ze_result_t result = zeCommandListAppendLaunchKernel(queue->list, kernel, &groups, links.signal,
                                                         links.wait_count, links.waits);
    if (result == ZE_RESULT_ERROR_INVALID_ARGUMENT && queue->device->context.drops_double_kernels)
        return fail(failure, UNSUPPORTED,
                    "the driver refuses the kernel, as it does any that uses double precision, "
                    "which this device lacks");
    return api_check(result, "launch the kernel", failure);
}

static bool append_copy(struct backend_queue *queue, const Xpud__Copy *copy, struct links links,
                        struct failure *failure)
{
    return api_check(zeCommandListAppendMemoryCopy(queue->list,
                                                   address_to_pointer(copy->destination),
                                                   address_to_pointer(copy->source), copy->size,
                                                   links.signal, links.wait_count, links.waits),
                     "start the copy", failure);
}

static bool append_step(struct backend_queue *queue, const struct fill_plan *plan,
                        struct fill_step step, struct links links, struct failure *failure)
{
    ze_result_t result;
    if (step.source) {
        result =
            zeCommandListAppendMemoryCopy(queue->list, step.destination, step.source, step.size,
                                          links.signal, links.wait_count, links.waits);
    } else {
        queue->wide_fills += plan->width > 1;
        result =
            zeCommandListAppendMemoryFill(queue->list, step.destination, plan->pattern, plan->width,
                                          step.size, links.signal, links.wait_count, links.waits);
    }
    return api_check(result, "start the fill", failure);
}

/* Possible only on an idle device, where destroying the old list has nothing to wait for. */
static bool renew_list(struct backend_queue *queue)
{
    const struct context *context = &queue->device->context;
    struct failure ignored;
    if (queue->device->jobs_in_flight > 0)
        return false;
    ze_command_list_handle_t list = context_new_list(context, &context->compute, &ignored);
    if (!list)
        return false;
    zeCommandListDestroy(queue->list);
    queue->list = list;
    queue->wide_fills = 0;
    return true;
}

static bool driver_can_fill(struct backend_queue *queue, const struct fill_plan *plan)
{
    const struct backend_device *device = queue->device;
    if (!fill_plan_suits(plan, device->context.compute.max_pattern_bytes) ||
        allocator_is_foreign(&device->allocator, plan->destination))
        return false;
    return plan->width == 1 || queue->wide_fills < WIDE_FILLS_PER_LIST || renew_list(queue);
}

static bool use_seed(struct backend_queue *queue, size_t index, struct fill_plan *plan,
                     struct failure *failure)
{
    if (!queue->seeds) {
        ze_host_mem_alloc_desc_t description = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
        void *seeds;
        if (!api_check(zeMemAllocHost(queue->device->context.handle, &description,
                                      SLOT_COUNT * FILL_SEED_BYTES, LIMIT_PATTERN_BYTES, &seeds),
                       "allocate memory for the pattern", failure))
            return false;
        queue->seeds = seeds;
    }
    fill_plan_use_seed(plan, queue->seeds + index * FILL_SEED_BYTES);
    return true;
}

static bool append_later_steps(struct backend_queue *queue, struct fill_plan *plan,
                               ze_event_handle_t end, struct failure *failure)
{
    while (plan->done < plan->size) {
        struct fill_step step = fill_plan_next(plan);
        struct links links = {.signal = plan->done == plan->size ? end : NULL};
        if (!api_check(zeCommandListAppendBarrier(queue->list, NULL, 0, NULL), "order the fill",
                       failure) ||
            !append_step(queue, plan, step, links, failure)) {
            /* The first steps cannot be taken back, and no event would tell when they end. */
            failure->code = XPUD__CODE__DEVICE_FAULT;
            return false;
        }
    }
    return true;
}

static bool append_fill(struct backend_queue *queue, const Xpud__Fill *fill, struct links links,
                        struct failure *failure)
{
    uint32_t index = queue->submitted % SLOT_COUNT;
    struct slot *slot = &queue->slots[index];
    struct fill_plan plan = fill_plan_make(fill);
    if (!driver_can_fill(queue, &plan) && !use_seed(queue, index, &plan, failure))
        return false;
    struct fill_step first = fill_plan_next(&plan);
    if (plan.done == plan.size)
        return append_step(queue, &plan, first, links, failure);

    if (!slot->begin)
        slot->begin = context_new_event(queue->pool, SLOT_COUNT + index, failure);
    if (!slot->begin)
        return false;
    links.signal = slot->begin;
    slot->begin_used = true;
    return append_step(queue, &plan, first, links, failure) &&
           append_later_steps(queue, &plan, slot->end, failure);
}

static bool reset_event(ze_event_handle_t event, bool *used, struct failure *failure)
{
    if (*used && !api_check(zeEventHostReset(event), "reset an event", failure))
        return false;
    *used = false;
    return true;
}

static bool append_job(struct backend_queue *queue, const struct backend_job *job,
                       struct links links, struct failure *failure)
{
    if (job->kind == JOB_KIND_KERNEL)
        return append_launch(queue, job, links, failure);
    if (job->kind == JOB_KIND_COPY)
        return append_copy(queue, job->copy, links, failure);
    return append_fill(queue, job->fill, links, failure);
}

static bool submit_job(struct backend_queue *queue, const struct backend_job *job,
                       struct failure *failure)
{
    assert(queue->submitted - queue->ended < BACKEND_QUEUE_DEPTH);
    struct slot *slot = &queue->slots[queue->submitted % SLOT_COUNT];
    if (!reset_event(slot->end, &slot->end_used, failure) ||
        !reset_event(slot->begin, &slot->begin_used, failure))
        return false;

    struct links links = {.signal = slot->end};
    if (queue->submitted > queue->ended) {
        links.wait_count = 1;
        links.waits = &queue->slots[(queue->submitted - 1) % SLOT_COUNT].end;
    }
    slot->end_used = true;
    slot->submitted_ns = monotonic_ns();
    if (!append_job(queue, job, links, failure))
        return false;
    queue->submitted++;
    queue->device->jobs_in_flight++;
    return true;
}

size_t queue_submit(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                    Xpud__Timing timing, struct failure *failure)
{
    size_t most = timing == XPUD__TIMING__TIMING_JOBS ? count : 1;
    size_t started = 0;
    while (started < most && submit_job(queue, &jobs[started], failure))
        started++;
    return started;
}

/* The global ticks are the device's wall clock. Those of the context stop while it is preempted. */
static struct backend_times measure(struct backend_queue *queue, const struct slot *slot,
                                    uint64_t now_ns)
{
    ze_kernel_timestamp_result_t last;
    if (zeEventQueryKernelTimestamp(slot->end, &last) != ZE_RESULT_SUCCESS)
        return (struct backend_times){.measured = false};
    ze_kernel_timestamp_result_t first = last;
    if (slot->begin_used && zeEventQueryKernelTimestamp(slot->begin, &first) != ZE_RESULT_SUCCESS)
        return (struct backend_times){.measured = false};

    struct observation job = {
        .start_ticks = first.global.kernelStart,
        .end_ticks = last.global.kernelEnd,
        .earliest_ns = MIN(MAX(slot->submitted_ns, queue->busy_until_ns), now_ns),
        .running_ns = queue->running_ns,
        .ended_ns = now_ns,
    };
    timeline_refresh(&queue->device->timeline, now_ns);
    struct backend_times times = timeline_place(&queue->device->timeline, &job);
    if (!times.measured)
        return times;

    /* A small error in placing them must not make the jobs of one queue overlap. */
    uint64_t latest_start_ns = now_ns - MIN(times.duration_ns, now_ns);
    times.started_ns = MAX(times.started_ns, MIN(queue->reported_end_ns, latest_start_ns));
    queue->reported_end_ns = MIN(times.started_ns + times.duration_ns, now_ns);
    queue->busy_until_ns = MIN(job.earliest_ns + times.duration_ns, queue->reported_end_ns);
    return times;
}

static void retire(struct backend_queue *queue)
{
    queue->ended++;
    queue->busy_until_ns = MAX(queue->busy_until_ns, queue->running_ns);
    queue->running_ns = 0;
    queue->device->jobs_in_flight--;
}

enum backend_progress queue_poll(struct backend_queue *queue, struct backend_times *times,
                                 struct failure *failure)
{
    assert(queue->ended < queue->submitted);
    const struct slot *slot = &queue->slots[queue->ended % SLOT_COUNT];
    uint64_t asked_ns = monotonic_ns();
    ze_result_t status = zeEventQueryStatus(slot->end);
    if (status == ZE_RESULT_SUCCESS) {
        queue->progress_ns = monotonic_ns();
        *times = measure(queue, slot, queue->progress_ns);
        retire(queue);
        return BACKEND_DONE;
    }

    if (status == ZE_RESULT_NOT_READY) {
        queue->running_ns = asked_ns;
        uint64_t since_ns = MAX(slot->submitted_ns, queue->progress_ns);
        if (health_check(&queue->device->health, since_ns, asked_ns, failure))
            return BACKEND_RUNNING;
    } else {
        /* Whatever the error, nobody can tell any more when the job's memory is free. */
        api_set_failure(status, "finish the job", failure);
        failure->code = XPUD__CODE__DEVICE_FAULT;
    }
    *times = (struct backend_times){.measured = false};
    retire(queue);
    return BACKEND_FAILED;
}
