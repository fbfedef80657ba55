#include "daemon/worker/engine/retirement.h"

#include "daemon/worker/queue/queue.h"
#include "proto/base/text.h"

/* Neighbours are moved only if their kernels keep the worker for longer than this. */
#define REPORT_AFTER_NS (100 * NS_PER_MS)

/* The end of one kernel may let a waiting one begin, and this is the time to notice that. */
#define SETTLE_NS (20 * NS_PER_MS)

#define LONGEST_RETIREMENT_NS (600 * NS_PER_S)

/* A queue has at most two long jobs on the device, so it is given twice its time limit. */
static bool keeps_worker(const struct queue *queue, uint64_t waited_ns)
{
    return queue->channel && queue->job_count > 0 && deadline_may_run_kernel(queue) &&
           waited_ns / 2 < queue->deadline.run_limit_ns && waited_ns < LONGEST_RETIREMENT_NS;
}

static void report(struct worker *worker, bool retiring)
{
    Xpud__Report message = XPUD__REPORT__INIT;
    message.body_case = XPUD__REPORT__BODY_RETIRING;
    message.retiring = retiring;
    if (worker->retirement.reported != retiring)
        worker_report(worker, &message, -1);
    worker->retirement.reported = retiring;
}

static noreturn void exit_because_of(const struct queue *runaway)
{
    struct failure why;
    fail(&why, JOB_TIMEOUT, "a job %sdid not end within %s",
         runaway->channel ? "" : "whose client had left ",
         text_duration(runaway->deadline.passed_limit_ns).text);
    worker_abort(&why);
}

void retirement_step(struct worker *worker, const struct queue *runaway, uint64_t now_ns)
{
    struct retirement *retirement = &worker->retirement;
    if (!runaway) {
        report(worker, false);
        retirement->since_ns = 0;
        return;
    }
    if (!retirement->since_ns)
        *retirement = (struct retirement){now_ns, worker->dispatched, .busy_at_ns = now_ns};

    uint64_t waited_ns = now_ns - retirement->since_ns;
    worker_for_each_active_queue (queue, worker) {
        if (keeps_worker(queue, waited_ns))
            retirement->busy_at_ns = now_ns;
    }
    if (now_ns - retirement->busy_at_ns >= SETTLE_NS)
        exit_because_of(runaway);
    if (waited_ns >= REPORT_AFTER_NS)
        report(worker, true);
}

/*
 * A context cannot move while a kernel of its own runs. Its other queues go on until then, since
 * the program, or that kernel, may be waiting for them.
 */
bool retirement_holds_back(const struct queue *queue)
{
    const struct context *context = queue->context;
    const struct retirement *retirement = &context->worker->retirement;
    if (!retirement->since_ns)
        return false;
    for (size_t i = 0; i < context->queues.count && queue->span_count == 0; i++) {
        const struct queue *other = context->queues.entries[i].value;
        if (keeps_worker(other, 0) && queue_oldest_in_flight(other) <= retirement->last_ticket)
            return false;
    }
    return true;
}
