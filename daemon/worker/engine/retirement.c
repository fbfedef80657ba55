#include "daemon/worker/engine/retirement.h"

#include "proto/base/text.h"

/* Other contexts are moved to another worker only if the exit is delayed for longer than this. */
#define REPORT_AFTER_NS (100 * NS_PER_MS)

/* The end of one kernel may let a waiting one begin, so the exit waits this long for that. */
#define SETTLE_NS (20 * NS_PER_MS)

#define LONGEST_RETIREMENT_NS (600 * NS_PER_S)

/*
 * Whether the queue has a kernel that the exit must wait for. A queue has at most two long jobs on
 * the device, so the wait ends at twice its time limit.
 */
static bool delays_exit(const struct worker_queue *queue, uint64_t waited_ns)
{
    return queue->channel && queue->job_count > 0 && queue_may_run_kernel(queue) &&
           waited_ns / 2 < queue->clocks.run_limit_ns && waited_ns < LONGEST_RETIREMENT_NS;
}

static void report_retiring(struct retirement *retirement, struct channel *supervisor,
                            bool retiring)
{
    Xpud__Report message = XPUD__REPORT__INIT;
    message.body_case = XPUD__REPORT__BODY_RETIRING;
    message.retiring = retiring;
    if (retirement->reported != retiring)
        report_send(supervisor, &message, -1);
    retirement->reported = retiring;
}

static noreturn void exit_because_of(const struct worker_queue *runaway)
{
    struct failure why;
    fail(&why, JOB_TIMEOUT, "a job %sdid not end within %s",
         runaway->channel ? "" : "whose client had left ",
         text_duration(runaway->clocks.passed_limit_ns).text);
    worker_abort(&why);
}

void retirement_update(struct retirement *retirement, const struct queue_set *queues,
                       const struct worker_queue *runaway, uint64_t now_ns)
{
    if (!runaway) {
        report_retiring(retirement, queues->supervisor, false);
        retirement->since_ns = 0;
        return;
    }
    if (!retirement->since_ns)
        *retirement =
            (struct retirement){now_ns, queues->device->spans_started, .busy_at_ns = now_ns};

    uint64_t waited_ns = now_ns - retirement->since_ns;
    queue_for_each_active (queue, queues) {
        if (delays_exit(queue, waited_ns))
            retirement->busy_at_ns = now_ns;
    }
    if (now_ns - retirement->busy_at_ns >= SETTLE_NS)
        exit_because_of(runaway);
    if (waited_ns >= REPORT_AFTER_NS)
        report_retiring(retirement, queues->supervisor, true);
}

/*
 * A context cannot move while a kernel of its own runs. Its other queues go on until then, since
 * the program, or that kernel, may be waiting for them.
 */
bool retirement_holds_back(const struct retirement *retirement, const struct worker_queue *queue)
{
    const struct worker_context *context = queue->context;
    if (!retirement->since_ns)
        return false;
    for (size_t i = 0; i < context->queues.count && queue->span_count == 0; i++) {
        const struct worker_queue *other = context->queues.entries[i].value;
        if (delays_exit(other, 0) && queue_oldest_span_number(other) <= retirement->spans_before)
            return false;
    }
    return true;
}
