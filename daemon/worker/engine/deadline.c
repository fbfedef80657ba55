#include "daemon/worker/engine/deadline.h"

#include "daemon/worker/engine/ending.h"
#include "daemon/worker/engine/history.h"
#include "daemon/worker/engine/stepping.h"
#include "daemon/worker/engine/turns.h"
#include "proto/base/text.h"

/* How long a job may run after its client has left: with other contexts open, and with none. */
#define ORPHAN_GRACE_NS (10 * NS_PER_S)
#define LONE_ORPHAN_GRACE_NS NS_PER_S

/* A job that was given up while it may have been waiting gets this long to end by itself. */
#define LATE_START_GRACE_NS NS_PER_S

static const struct job_span *oldest_span(const struct worker_queue *queue)
{
    return &queue->spans[queue->first_span];
}

static bool is_given_up(const struct worker_queue *queue)
{
    return oldest_span(queue)->job_count == 0;
}

/* ---- Keeping time ---- */

/*
 * Whether the queue's oldest span may be waiting for another queue's kernel. Two kernels with no
 * start stamp must not excuse each other, so only the younger one counts as waiting.
 * `oldest_kernel_ns`, here and below, is what find_oldest_kernel returned.
 */
static bool may_be_kept_waiting(const struct worker_queue *queue, uint64_t oldest_kernel_ns)
{
    enum span_activity activity = queue_activity(queue);
    if (activity == ACTIVITY_MAYBE_RUNNING)
        return oldest_kernel_ns < queue->oldest_since_ns;
    return activity != ACTIVITY_RUNNING && oldest_kernel_ns != UINT64_MAX;
}

static bool is_running(const struct worker_queue *queue, uint64_t oldest_kernel_ns)
{
    return queue_activity(queue) != ACTIVITY_WAITING &&
           !may_be_kept_waiting(queue, oldest_kernel_ns);
}

static void update_clocks(struct worker_queue *queue, uint64_t oldest_kernel_ns, uint64_t now_ns)
{
    struct job_clocks *clocks = &queue->clocks;
    uint64_t begun = queue_last_begun(queue);
    bool has_begun = begun != clocks->last_begun;
    clocks->last_begun = begun;
    if (has_begun && begun > oldest_span(queue)->first_sequence)
        clocks->next_job_since_ns = now_ns;
    if (has_begun || stepping_is_between_steps(queue) ||
        may_be_kept_waiting(queue, oldest_kernel_ns))
        clocks->running_since_ns = now_ns;
}

/* The time since `since_ns`, but at most since the queue's oldest span became the oldest. */
static uint64_t time_since(const struct worker_queue *queue, uint64_t since_ns, uint64_t now_ns)
{
    return now_ns - MIN(MAX(since_ns, queue->oldest_since_ns), now_ns);
}

/* ---- Jobs that the worker has not let start ---- */

/* Whether the queue's next job waits for a turn to run or print, or for a pause or retirement. */
static bool is_held_back(struct worker_queue *queue, const struct retirement *retirement)
{
    return !queue_is_cancelling(queue) && !queue->deferred.job.sequence &&
           queue->jobs.cursor != ring_end(&queue->jobs) &&
           (turns_hold_back(queue) || queue->set->pause.on ||
            queue->printing.state == PRINTING_IN_LINE || retirement_holds_back(retirement, queue));
}

static void time_held_back_job(struct worker_queue *queue, const struct retirement *retirement,
                               uint64_t now_ns)
{
    struct job_clocks *clocks = &queue->clocks;
    if (!clocks->wait_limit_ns || !is_held_back(queue, retirement)) {
        clocks->held_back_since_ns = 0;
    } else if (!clocks->held_back_since_ns || clocks->held_back_cursor != queue->jobs.cursor) {
        clocks->held_back_since_ns = now_ns;
        clocks->held_back_cursor = queue->jobs.cursor;
    } else if (now_ns - clocks->held_back_since_ns > clocks->wait_limit_ns) {
        clocks->waited_too_long = true;
    }
}

void deadline_fail_unstarted(struct worker_queue *queue, struct failure *failure)
{
    fail(failure, JOB_TIMEOUT,
         "the job did not start within its limit of %s, because %s, and was cancelled",
         text_duration(queue->clocks.wait_limit_ns).text,
         queue->set->pause.on ? "its tenant's memory was on the host" : "the device was busy");
    failure->fault = XPUD__FAULT__FAULT_UNKNOWN;
    queue->clocks.waited_too_long = false;
    queue->clocks.held_back_since_ns = 0;
}

/* ---- Giving jobs up ---- */

/* Without start stamps nobody can tell which job of a batch is running, so their limits add up. */
static uint32_t count_jobs_on_one_clock(const struct worker_queue *queue)
{
    enum span_activity activity = queue_activity(queue);
    bool stamped = activity == ACTIVITY_RUNNING || activity == ACTIVITY_WAITING;
    return stamped ? 1 : oldest_span(queue)->job_count;
}

static bool has_open_context(const struct map *contexts)
{
    for (size_t i = 0; i < contexts->count; i++) {
        if (!((const struct worker_context *)contexts->entries[i].value)->closing)
            return true;
    }
    return false;
}

/* The limit that the oldest span has passed, or 0. */
static uint64_t find_passed_limit(const struct worker_queue *queue, uint64_t now_ns)
{
    const struct job_clocks *clocks = &queue->clocks;
    uint32_t jobs = count_jobs_on_one_clock(queue);
    uint64_t running_ns = time_since(queue, clocks->running_since_ns, now_ns);
    if (running_ns / jobs > clocks->run_limit_ns)
        return clocks->run_limit_ns;
    if (clocks->wait_limit_ns &&
        time_since(queue, clocks->next_job_since_ns, now_ns) / jobs > clocks->wait_limit_ns)
        return clocks->wait_limit_ns;
    if (queue->channel || running_ns <= LONE_ORPHAN_GRACE_NS)
        return 0;
    if (!has_open_context(queue->context->contexts))
        return LONE_ORPHAN_GRACE_NS;
    return running_ns > ORPHAN_GRACE_NS ? ORPHAN_GRACE_NS : 0;
}

static void name_kernel(struct worker_queue *queue, struct failure *failure)
{
    const struct taken_job *job = queue_job_in_flight(queue, 0);
    const struct started_step *step = stepping_current_step(queue, job->sequence);
    const struct journal_entry *entry = step ? step->entry : job->entry;
    const struct resource *module = map_find(&queue->context->grants.modules, entry->module);
    if (module && module->kind == RESOURCE_INSTANCE)
        module = module->code;
    if (module)
        failure_prefix(failure, "kernel %.300s", module->module.kernels[entry->kernel]->name);
}

static void describe_timeout(struct worker_queue *queue, uint64_t oldest_kernel_ns,
                             uint64_t limit_ns, struct failure *failure)
{
    struct short_text limit = text_duration(limit_ns);
    uint32_t jobs = oldest_span(queue)->job_count;
    if (queue_activity(queue) == ACTIVITY_WAITING)
        fail(failure, JOB_TIMEOUT,
             "the job did not start within its limit of %s, because the device was busy, and %s",
             limit.text, ending_can_cancel(queue) ? "was cancelled" : "may still run");
    else if (jobs == 1)
        fail(failure, JOB_TIMEOUT, "the job did not end within its limit of %s, and was stopped",
             limit.text);
    else
        fail(failure, JOB_TIMEOUT,
             "a job among the %u of a batch, from this one on, did not end within its limit of %s, "
             "and was stopped",
             jobs, limit.text);
    if (jobs == 1)
        name_kernel(queue, failure);
    failure->fault =
        is_running(queue, oldest_kernel_ns) ? XPUD__FAULT__FAULT_OWN : XPUD__FAULT__FAULT_UNKNOWN;
}

static void give_up_if_due(struct worker_queue *queue, uint64_t oldest_kernel_ns, uint64_t now_ns)
{
    uint64_t limit_ns = find_passed_limit(queue, now_ns);
    if (!limit_ns && (queue->channel || !ending_can_cancel(queue)))
        return;
    /* First stop launches from beginning, so that one which is found waiting cannot start later. */
    start_stamps_close(&queue->state->stamps);
    struct failure why;
    if (limit_ns)
        describe_timeout(queue, oldest_kernel_ns, limit_ns, &why);
    else
        fail(&why, CANCELLED, "not run, because its queue was closed");
    /* A job stopped because its client left passed no configured limit, so it is no timeout. */
    if (!queue->channel && limit_ns < queue->clocks.run_limit_ns)
        why.code = XPUD__CODE__CANCELLED;
    queue->clocks.passed_limit_ns = limit_ns;
    queue->clocks.was_running = why.fault == XPUD__FAULT__FAULT_OWN;
    ending_give_up(queue, &why);
}

/* Whether the queue has a job that was given up, and that only the worker's exit can stop. */
static bool is_runaway(const struct worker_queue *queue, uint64_t now_ns)
{
    enum span_activity activity = queue_activity(queue);
    return is_given_up(queue) && activity != ACTIVITY_WAITING &&
           (queue->clocks.was_running || activity == ACTIVITY_RUNNING ||
            time_since(queue, queue->clocks.running_since_ns, now_ns) > LATE_START_GRACE_NS);
}

/* The earliest `oldest_since_ns` of the queues that may run a kernel; UINT64_MAX if none may. */
static uint64_t find_oldest_kernel(const struct queue_set *queues)
{
    uint64_t oldest_ns = UINT64_MAX;
    queue_for_each_active (queue, queues) {
        if (queue_may_run_kernel(queue))
            oldest_ns = MIN(oldest_ns, queue->oldest_since_ns);
    }
    return oldest_ns;
}

const struct worker_queue *deadline_check_all(const struct queue_set *queues,
                                              const struct retirement *retirement, uint64_t now_ns)
{
    const uint64_t oldest_kernel_ns = find_oldest_kernel(queues);
    const struct worker_queue *runaway = NULL;
    queue_for_each_active (queue, queues) {
        if (queue->span_count == 0) {
            time_held_back_job(queue, retirement, now_ns);
            continue;
        }
        update_clocks(queue, oldest_kernel_ns, now_ns);
        history_watch(queue, is_running(queue, oldest_kernel_ns), now_ns);
        if (!is_given_up(queue))
            give_up_if_due(queue, oldest_kernel_ns, now_ns);
        if (is_runaway(queue, now_ns))
            runaway = queue;
    }
    return runaway;
}
