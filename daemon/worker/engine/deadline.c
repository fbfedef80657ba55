#include "daemon/worker/engine/deadline.h"

#include "daemon/worker/engine/ending.h"
#include "proto/base/text.h"

/* How long a job may run whose client has left: longer where stopping it would move others. */
#define ORPHAN_GRACE_NS (10 * NS_PER_S)
#define LONE_ORPHAN_GRACE_NS NS_PER_S

/* A job that was given up while it may have been waiting gets this long to end by itself. */
#define LATE_START_GRACE_NS NS_PER_S

/* What the oldest span of a queue is doing. */
enum activity {
    ACTIVITY_WAITING,       /* its first job is a launch that has not begun */
    ACTIVITY_TRANSFER,      /* a copy or fill, which may be waiting or running */
    ACTIVITY_MAYBE_RUNNING, /* a kernel with no stamp, likewise */
    ACTIVITY_RUNNING,
};

static const struct span *oldest_span(const struct queue *queue)
{
    return &queue->spans[queue->first_span];
}

static enum activity activity_of(const struct queue *queue)
{
    const struct span *span = oldest_span(queue);
    if (queue_last_begun(queue) >= span->first_sequence)
        return ACTIVITY_RUNNING;
    if (atomic_load(&queue->state->unstamped) >= span->first_sequence)
        return ACTIVITY_MAYBE_RUNNING;
    return span->starts_gated ? ACTIVITY_WAITING : ACTIVITY_TRANSFER;
}

bool deadline_may_run_kernel(const struct queue *queue)
{
    return queue->span_count > 0 && activity_of(queue) >= ACTIVITY_MAYBE_RUNNING;
}

/* A launch that waits on a GPU will run, whether or not its gate is closed. */
static bool can_take_back(const struct queue *queue)
{
    return activity_of(queue) == ACTIVITY_WAITING && !queue->device_stamp;
}

static bool is_given_up(const struct queue *queue)
{
    return oldest_span(queue)->job_count == 0;
}

/* Its end of the socket tells a client with a ring that the jobs can no longer touch memory. */
void deadline_note_progress(struct queue *queue)
{
    if (!atomic_load_explicit(&queue->state->has_runaway, memory_order_relaxed) ||
        (queue->span_count > 0 && !can_take_back(queue)))
        return;
    atomic_store(&queue->state->has_runaway, false);
    if (queue->page && queue->channel)
        channel_stop_sending(queue->channel);
}

/* ---- Keeping time ---- */

/* Two kernels with no stamp must not excuse each other, so only the older one counts. */
static bool may_be_kept_waiting(const struct queue *queue, uint64_t oldest_kernel_ns)
{
    enum activity activity = activity_of(queue);
    if (activity == ACTIVITY_MAYBE_RUNNING)
        return oldest_kernel_ns < queue->oldest_since_ns;
    return activity != ACTIVITY_RUNNING && oldest_kernel_ns != UINT64_MAX;
}

static void keep_time(struct queue *queue, uint64_t oldest_kernel_ns, uint64_t now_ns)
{
    struct deadline *deadline = &queue->deadline;
    uint64_t begun = queue_last_begun(queue);
    bool has_begun = begun != deadline->last_begun;
    deadline->last_begun = begun;
    if (has_begun && begun > oldest_span(queue)->first_sequence)
        deadline->next_job_since_ns = now_ns;
    if (has_begun || may_be_kept_waiting(queue, oldest_kernel_ns))
        deadline->running_since_ns = now_ns;
}

static uint64_t time_since(const struct queue *queue, uint64_t since_ns, uint64_t now_ns)
{
    return now_ns - MIN(MAX(since_ns, queue->oldest_since_ns), now_ns);
}

/* ---- Jobs that the worker has not let start ---- */

/* Its next job waits for other queues: for their turn to print, or for a retirement to end. */
static bool is_held_back(struct queue *queue)
{
    return !queue_is_cancelling(queue) && !queue->held.job.entry &&
           queue->jobs.cursor != ring_end(&queue->jobs) &&
           (queue->printing.state == PRINTING_IN_LINE || retirement_holds_back(queue));
}

static void time_held_back_job(struct queue *queue, uint64_t now_ns)
{
    struct deadline *deadline = &queue->deadline;
    if (!deadline->wait_limit_ns || !is_held_back(queue)) {
        deadline->held_back_since_ns = 0;
    } else if (!deadline->held_back_since_ns || deadline->held_back_cursor != queue->jobs.cursor) {
        deadline->held_back_since_ns = now_ns;
        deadline->held_back_cursor = queue->jobs.cursor;
    } else if (now_ns - deadline->held_back_since_ns > deadline->wait_limit_ns) {
        deadline->waited_too_long = true;
    }
}

void deadline_fail_unstarted(struct queue *queue, struct failure *failure)
{
    fail(failure, JOB_TIMEOUT,
         "the job did not start within its limit of %s, because the device was busy, and was "
         "cancelled",
         text_duration(queue->deadline.wait_limit_ns).text);
    failure->fault = XPUD__FAULT__FAULT_UNKNOWN;
    queue->deadline.waited_too_long = false;
    queue->deadline.held_back_since_ns = 0;
}

/* ---- Giving jobs up ---- */

/* Without stamps, nobody can tell which job of a batch has its turn, so their limits add up. */
static uint32_t count_jobs_on_one_clock(const struct queue *queue)
{
    enum activity activity = activity_of(queue);
    bool stamped = activity == ACTIVITY_RUNNING || activity == ACTIVITY_WAITING;
    return stamped ? 1 : oldest_span(queue)->job_count;
}

static bool has_neighbours(const struct worker *worker)
{
    for (size_t i = 0; i < worker->contexts.count; i++) {
        if (!((const struct context *)worker->contexts.entries[i].value)->closing)
            return true;
    }
    return false;
}

/* The limit that the oldest span has passed, or 0. */
static uint64_t find_passed_limit(const struct queue *queue, uint64_t now_ns)
{
    const struct deadline *deadline = &queue->deadline;
    uint32_t jobs = count_jobs_on_one_clock(queue);
    uint64_t running_ns = time_since(queue, deadline->running_since_ns, now_ns);
    if (running_ns / jobs > deadline->run_limit_ns)
        return deadline->run_limit_ns;
    if (deadline->wait_limit_ns &&
        time_since(queue, deadline->next_job_since_ns, now_ns) / jobs > deadline->wait_limit_ns)
        return deadline->wait_limit_ns;
    if (queue->channel || running_ns <= LONE_ORPHAN_GRACE_NS)
        return 0;
    if (!has_neighbours(queue->context->worker))
        return LONE_ORPHAN_GRACE_NS;
    return running_ns > ORPHAN_GRACE_NS ? ORPHAN_GRACE_NS : 0;
}

static void name_kernel(struct queue *queue, struct failure *failure)
{
    const struct journal_entry *entry = queue_job_in_flight(queue, 0)->entry;
    const struct resource *module = map_find(&queue->context->modules, entry->module);
    if (module)
        failure_prefix(failure, "kernel %.300s", module->kernels[entry->kernel]->name);
}

static void describe_timeout(struct queue *queue, uint64_t oldest_kernel_ns, uint64_t limit_ns,
                             struct failure *failure)
{
    struct short_text limit = text_duration(limit_ns);
    uint32_t jobs = oldest_span(queue)->job_count;
    if (activity_of(queue) == ACTIVITY_WAITING)
        fail(failure, JOB_TIMEOUT,
             "the job did not start within its limit of %s, because the device was busy, and %s",
             limit.text, can_take_back(queue) ? "was cancelled" : "may still run");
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
    bool was_running =
        activity_of(queue) != ACTIVITY_WAITING && !may_be_kept_waiting(queue, oldest_kernel_ns);
    failure->fault = was_running ? XPUD__FAULT__FAULT_OWN : XPUD__FAULT__FAULT_UNKNOWN;
}

static void give_up_if_due(struct queue *queue, uint64_t oldest_kernel_ns, uint64_t now_ns)
{
    uint64_t limit_ns = find_passed_limit(queue, now_ns);
    if (!limit_ns && (queue->channel || !can_take_back(queue)))
        return;
    /* First, so that a launch which is found waiting stays so. */
    start_stamps_close(&queue->state->stamps);
    struct failure why;
    if (limit_ns)
        describe_timeout(queue, oldest_kernel_ns, limit_ns, &why);
    else
        fail(&why, CANCELLED, "not run, because its queue was closed");
    /* The grace for a client that has left is no limit that anyone has set. */
    if (!queue->channel && limit_ns < queue->deadline.run_limit_ns)
        why.code = XPUD__CODE__CANCELLED;
    queue->deadline.passed_limit_ns = limit_ns;
    queue->deadline.was_running = why.fault == XPUD__FAULT__FAULT_OWN;
    atomic_store(&queue->state->has_runaway, true);
    ending_give_up(queue, &why);
    deadline_note_progress(queue);
}

static bool is_runaway(const struct queue *queue, uint64_t now_ns)
{
    enum activity activity = activity_of(queue);
    return is_given_up(queue) && activity != ACTIVITY_WAITING &&
           (queue->deadline.was_running || activity == ACTIVITY_RUNNING ||
            time_since(queue, queue->deadline.running_since_ns, now_ns) > LATE_START_GRACE_NS);
}

/* Since when the oldest kernel that may be running has had its turn; UINT64_MAX if there is none.
 */
static uint64_t find_oldest_kernel(struct worker *worker)
{
    uint64_t oldest_ns = UINT64_MAX;
    worker_for_each_active_queue (queue, worker) {
        if (deadline_may_run_kernel(queue))
            oldest_ns = MIN(oldest_ns, queue->oldest_since_ns);
    }
    return oldest_ns;
}

void deadline_check_all(struct worker *worker, uint64_t now_ns)
{
    const uint64_t oldest_kernel_ns = find_oldest_kernel(worker);
    const struct queue *runaway = NULL;
    worker_for_each_active_queue (queue, worker) {
        if (queue->span_count == 0) {
            time_held_back_job(queue, now_ns);
            continue;
        }
        keep_time(queue, oldest_kernel_ns, now_ns);
        if (!is_given_up(queue))
            give_up_if_due(queue, oldest_kernel_ns, now_ns);
        if (is_runaway(queue, now_ns))
            runaway = queue;
    }
    retirement_step(worker, runaway, now_ns);
}
