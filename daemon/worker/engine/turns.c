#include "daemon/worker/engine/turns.h"

#include "daemon/worker/engine/stepping.h"
#include "daemon/worker/queue/context.h"

static bool is_host_memory(const struct worker_queue *queue, uint64_t address)
{
    return grants_find_slab(&queue->context->grants, address)->imported;
}

/* How many of the CPU's cores the job can keep busy, if there are `cores`. */
static uint64_t count_busy_cores(const struct backend_job *job, uint64_t cores)
{
    if (job->kind != JOB_KIND_KERNEL)
        return job->kind == JOB_KIND_REPLAY ? cores : 1;
    uint64_t groups = 1;
    for (int axis = 0; axis < 3; axis++)
        groups = MIN(groups * job->launch.plan->group_count[axis], cores);
    return groups;
}

static uint32_t width_of(const struct worker_queue *queue, const struct backend_job *job)
{
    /* A GPU's copy engines work beside any context's kernels. */
    if (job->kind == JOB_KIND_COPY &&
        is_host_memory(queue, job->copy->source) != is_host_memory(queue, job->copy->destination))
        return 0;
    const uint32_t cores = queue->set->device->cpu_cores;
    return cores ? (uint32_t)MAX(count_busy_cores(job, cores) * TURN_WHOLE_DEVICE / cores, 1)
                 : TURN_WHOLE_DEVICE;
}

/* A replay stays a span while its next steps wait, though the device has none of them. */
static bool is_on_device(const struct worker_queue *queue)
{
    return queue->span_count > 0 && !stepping_is_between_steps(queue);
}

static uint64_t expect_ns(const struct worker_queue *queue)
{
    return queue->turns.span_ns ? queue->turns.span_ns : TURN_UNKNOWN_JOB_NS;
}

/* How long the queue's oldest span or step has been the oldest. */
static uint64_t oldest_job_ns(const struct worker_queue *queue, uint64_t now_ns)
{
    return now_ns - MAX(queue->oldest_since_ns, queue->turns.progress_ns);
}

/* While others wait, a long job is not put behind another, where it would lengthen the overrun. */
static bool may_start(const struct worker_queue *queue)
{
    const struct turn_seat *seat = &queue->set->seat;
    const uint64_t expected_ns = expect_ns(queue);
    return turn_seat_may_start(seat, expected_ns) &&
           (expected_ns < TURN_NS || turn_seat_company(seat) != TURN_CONTENDED ||
            !is_on_device(queue));
}

bool turns_admit(struct worker_queue *queue, const struct backend_job *job)
{
    struct queue_turns *turns = &queue->turns;
    const uint32_t width = width_of(queue, job);
    const bool is_admitted = width == 0 || may_start(queue);
    turns->waiting_width = is_admitted ? 0 : width;
    if (!is_admitted)
        return false;
    turns->running_width = MAX(turns->running_width, width);
    if (stepping_is_between_steps(queue))
        turns->progress_ns = monotonic_ns();
    return true;
}

bool turns_hold_back(const struct worker_queue *queue)
{
    return queue->turns.waiting_width > 0 && !may_start(queue);
}

size_t turns_limit_steps(const struct worker_queue *queue, size_t most)
{
    if (turn_seat_company(&queue->set->seat) != TURN_CONTENDED)
        return most;
    size_t steps_in_a_turn = MAX(TURN_NS / expect_ns(queue), 1);
    return MIN(steps_in_a_turn - MIN(queue->stepping.count, steps_in_a_turn), most);
}

void turns_note_end(struct worker_queue *queue, uint64_t now_ns)
{
    queue->turns.span_ns = MAX(oldest_job_ns(queue, now_ns), 1);
    queue->turns.progress_ns = now_ns;
}

void turns_report(struct queue_set *queues)
{
    if (turn_seat_company(&queues->seat) == TURN_ALONE)
        return;
    const uint64_t now_ns = monotonic_ns();
    struct turn_work work = {0};
    queue_for_each_active (queue, queues) {
        if (is_on_device(queue) && queue->turns.running_width > 0) {
            work.running_width += queue->turns.running_width;
            work.oldest_job_ns = MAX(work.oldest_job_ns, oldest_job_ns(queue, now_ns));
        } else if (turns_hold_back(queue) && !queue_is_cancelling(queue)) {
            work.waiting_width += queue->turns.waiting_width;
        }
    }
    turn_seat_update(&queues->seat, work, now_ns);
}
