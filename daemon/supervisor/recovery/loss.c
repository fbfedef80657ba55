#include "daemon/supervisor/recovery/loss.h"

#include <inttypes.h>

#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/queues/failed_queue.h"
#include "daemon/supervisor/queues/lost_jobs.h"
#include "daemon/supervisor/queues/queue.h"
#include "daemon/supervisor/recovery/lost_steps.h"

/* How strongly a queue points at its context. Only those with the strongest are suspects. */
enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_RUNNING, /* the queue may have had a kernel running */
    EVIDENCE_PROOF,
};

struct verdict {
    enum loss_cause cause;
    enum evidence evidence;
    size_t suspect_count;
    size_t suspect_queue_count;
    const struct queue *suspect_queue; /* any of them */
    char kernel[400];                  /* as that queue names it */
};

static uint64_t last_ended(const struct queue_state *state)
{
    return queue_state_load(state).ended;
}

static bool was_interrupted(const struct queue_state *state)
{
    return queue_state_last_started(state) > last_ended(state);
}

static enum evidence weigh(const struct queue *queue, enum loss_cause cause)
{
    if (!queue->in_worker || queue->failed)
        return EVIDENCE_NONE;
    const struct queue_state state = queue_read_state(queue);
    if (cause == LOSS_RUNAWAY ? state.has_runaway : state.stamps.faulted != 0)
        return EVIDENCE_PROOF;
    return state.has_runaway || was_interrupted(&state) ? EVIDENCE_RUNNING : EVIDENCE_NONE;
}

static enum evidence weigh_context(const struct context *context, enum loss_cause cause)
{
    enum evidence strongest = EVIDENCE_NONE;
    for (size_t i = 0; i < context->queues.count; i++) {
        enum evidence evidence = weigh(context->queues.entries[i].value, cause);
        strongest = MAX(strongest, evidence);
    }
    return strongest;
}

static void name_running_kernel(const struct queue *queue, char *text, size_t size)
{
    if (lost_steps_name_running(queue, text, size))
        return;
    const struct queue_state state = queue_read_state(queue);
    uint64_t begun = start_stamps_last_begun(&state.stamps);
    queue_name_kernels(queue, MAX(begun, last_ended(&state) + 1), queue_state_last_started(&state),
                       text, size);
}

static void mark_if_suspect(struct context *context, struct verdict *verdict)
{
    context->suspect = false;
    for (size_t i = 0; verdict->evidence != EVIDENCE_NONE && i < context->queues.count; i++) {
        const struct queue *queue = context->queues.entries[i].value;
        if (weigh(queue, verdict->cause) != verdict->evidence)
            continue;
        context->suspect = true;
        verdict->suspect_queue = queue;
        verdict->suspect_queue_count++;
    }
    verdict->suspect_count += context->suspect;
}

static void find_suspects(struct worker *worker, struct verdict *verdict)
{
    for (size_t i = 0; i < worker->contexts.count; i++) {
        enum evidence evidence = weigh_context(worker->contexts.entries[i].value, verdict->cause);
        verdict->evidence = MAX(verdict->evidence, evidence);
    }
    for (size_t i = 0; i < worker->contexts.count; i++)
        mark_if_suspect(worker->contexts.entries[i].value, verdict);
    if (verdict->cause != LOSS_FAULT || verdict->suspect_queue_count != 1)
        return;
    const struct client *client = verdict->suspect_queue->context->client;
    name_running_kernel(verdict->suspect_queue, verdict->kernel, sizeof verdict->kernel);
    log_about(LOG_LEVEL_WARNING, client_subject(client, &worker->loss),
              "%s of client %" PRIu64 " (%s) faulted", verdict->kernel, client->id,
              client->program);
}

static Xpud__Fault judge(const struct context *context, const struct verdict *verdict)
{
    if (verdict->cause == LOSS_UNKNOWN || verdict->suspect_count == 0)
        return XPUD__FAULT__FAULT_UNKNOWN;
    if (!context->suspect)
        return XPUD__FAULT__FAULT_NEIGHBOUR;
    bool is_sure = verdict->suspect_count == 1 || verdict->evidence == EVIDENCE_PROOF;
    return is_sure ? XPUD__FAULT__FAULT_OWN : XPUD__FAULT__FAULT_UNKNOWN;
}

static void explain(const struct queue *queue, const struct verdict *verdict,
                    struct failure *failure)
{
    char kernel[sizeof verdict->kernel];
    name_running_kernel(queue, kernel, sizeof kernel);
    *failure = queue->context->worker->loss;
    failure->fault = judge(queue->context, verdict);
    if (failure->fault == XPUD__FAULT__FAULT_NEIGHBOUR)
        failure_prefix(failure, "interrupted by another program's kernel");
    else if (verdict->cause == LOSS_UNKNOWN || verdict->suspect_count == 0)
        failure_prefix(failure, "interrupted");
    else if (failure->fault == XPUD__FAULT__FAULT_UNKNOWN)
        failure_prefix(failure, "%s or another program's kernel faulted", kernel);
    else if (verdict->cause == LOSS_RUNAWAY)
        failure_prefix(failure, "interrupted to stop another job of this program");
    else if (verdict->kernel[0])
        failure_prefix(failure, "%s of this program faulted", verdict->kernel);
    else
        failure_prefix(failure, "%s or another kernel of this program faulted", kernel);
}

/* A copy that crashes the driver would otherwise be repeated for ever. */
static bool keeps_killing_workers(struct queue *queue, const struct queue_state *state,
                                  const struct verdict *verdict)
{
    if (verdict->suspect_count > 0 || state->handed_over <= last_ended(state))
        return false;
    if (queue->attempts_after != last_ended(state))
        queue->fatal_attempts = 0;
    queue->attempts_after = last_ended(state);
    return ++queue->fatal_attempts >= FATAL_ATTEMPTS;
}

static bool can_go_on(struct queue *queue, const struct verdict *verdict)
{
    const struct queue_state state = queue_read_state(queue);
    /* With no ring, a job or a completion may have been on its way, and died with the process. */
    bool lost_a_message =
        !queue->settings.ring && (state.receiving || state.announced != last_ended(&state));
    bool was_signalling = state.unrepeatable > last_ended(&state);
    return !queue_state_load(&state).stopped && !was_interrupted(&state) && !lost_a_message &&
           !was_signalling && !keeps_killing_workers(queue, &state, verdict);
}

static void fail_with_steps(struct queue *queue, const struct failure *why)
{
    lost_steps_record(queue, why->code);
    queue_fail(queue, why);
}

/* The loop runs backwards, because failing a queue may free it. */
static void settle_context(struct context *context, const struct verdict *verdict)
{
    for (size_t i = context->queues.count; i-- > 0;) {
        struct queue *queue = context->queues.entries[i].value;
        bool was_in_worker = queue->in_worker;
        queue->in_worker = false;
        if (queue->failed)
            continue;
        if (verdict->cause == LOSS_FINAL) {
            fail_with_steps(queue, &context->worker->loss);
        } else if (was_in_worker && !can_go_on(queue, verdict)) {
            struct failure failure;
            explain(queue, verdict, &failure);
            fail_with_steps(queue, &failure);
        }
    }
}

void loss_settle_queues(struct worker *worker, enum loss_cause cause)
{
    struct verdict verdict = {.cause = cause};
    find_suspects(worker, &verdict);
    for (size_t i = 0; i < worker->contexts.count; i++)
        settle_context(worker->contexts.entries[i].value, &verdict);
}

void loss_detach_queues(struct context *context)
{
    struct failure stopped;
    fail(&stopped, CANCELLED, "an earlier job of the queue failed");
    for (size_t i = context->queues.count; i-- > 0;) {
        struct queue *queue = context->queues.entries[i].value;
        const struct queue_state state = queue_read_state(queue);
        queue->in_worker = false;
        if (!queue->failed && queue_state_load(&state).stopped)
            queue_fail(queue, &stopped);
    }
}
