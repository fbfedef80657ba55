#include "daemon/worker/dispatch.h"

#include <inttypes.h>
#include <string.h>

#include "proto/text.h"

/* One queue's share of a turn of the engine. */
#define JOBS_PER_STEP 16

/* How long a job may run whose client has left: longer where stopping it would interrupt others. */
#define ORPHAN_GRACE_NS (10 * NS_PER_S)
#define LONE_ORPHAN_GRACE_NS NS_PER_S

/* ---- Decoding, into memory that is reused for the next job ---- */

static struct {
    size_t used;
    alignas(max_align_t) uint8_t bytes[16 * LIMIT_JOB_BYTES];
} arena;

static void *arena_allocate(UNUSED void *data, size_t size)
{
    if (size > sizeof arena.bytes - arena.used)
        return NULL;
    void *block = arena.bytes + arena.used;
    arena.used += round_up(size, alignof(max_align_t));
    return block;
}

static void arena_ignore_free(UNUSED void *data, UNUSED void *block)
{
}

static const Xpud__Job *decode(const uint8_t *packed, size_t size)
{
    static ProtobufCAllocator allocator = {arena_allocate, arena_ignore_free, NULL};
    arena.used = 0;
    return xpud__job__unpack(&allocator, size, packed);
}

/* ---- Ending ---- */

/* The journal comes first, so that a client that sees a job end finds it in the history. */
static void end_job(struct queue *queue, struct journal_entry *slot, const struct failure *failure)
{
    struct worker *worker = queue->context->worker;
    slot->status = (uint8_t)(failure ? failure->code : XPUD__CODE__OK);
    struct journal_entry entry = *slot;
    bool urge_supervisor = journal_writer_end(&worker->journal, slot);
    queue_end_job(queue, &entry, failure);

    if (urge_supervisor) {
        Xpud__Empty empty = XPUD__EMPTY__INIT;
        Xpud__Report report = XPUD__REPORT__INIT;
        report.body_case = XPUD__REPORT__BODY_JOURNAL;
        report.journal = &empty;
        worker_report(worker, &report, -1);
    }
}

static bool has_neighbours(const struct worker *worker)
{
    for (size_t i = 0; i < worker->contexts.count; i++) {
        if (!((const struct context *)worker->contexts.entries[i].value)->closing)
            return true;
    }
    return false;
}

/* No driver can stop one kernel, so the whole worker goes. */
static void stop_if_overdue(struct queue *queue, struct journal_entry *entry, uint64_t now_ns)
{
    uint64_t limit_ns = queue->job_timeout_ns ? queue->job_timeout_ns : UINT64_MAX;
    bool orphaned = !queue->channel;
    if (orphaned)
        limit_ns = MIN(limit_ns, has_neighbours(queue->context->worker) ? ORPHAN_GRACE_NS
                                                                        : LONE_ORPHAN_GRACE_NS);
    if (now_ns <= queue->oldest_since_ns || now_ns - queue->oldest_since_ns <= limit_ns)
        return;

    struct failure failure;
    struct short_text limit = text_duration(limit_ns);
    fail(&failure, JOB_TIMEOUT, "the job did not end within its limit of %s, and was stopped",
         limit.text);
    end_job(queue, entry, &failure);
    queue_announce(queue);
    fail(&failure, JOB_TIMEOUT, "a job %sdid not end within %s",
         orphaned ? "whose client had left " : "", limit.text);
    worker_abort(&failure);
}

static bool end_oldest_running(struct queue *queue, uint64_t now_ns)
{
    const struct backend *backend = queue->context->worker->backend;
    struct journal_entry *entry = queue->running[queue->running_first].entry;
    struct backend_times times = {0};
    struct failure failure;
    enum backend_progress progress = backend->poll(queue->backend_queue, &times, &failure);
    /* Jobs behind a failed one are already on the device, and only exiting takes them back. */
    if (progress == BACKEND_FAILED)
        worker_abort(&failure);
    if (progress == BACKEND_RUNNING) {
        stop_if_overdue(queue, entry, now_ns);
        return false;
    }

    uint64_t seen_ns = monotonic_ns();
    if (times.measured) {
        entry->measured = true;
        entry->started_ns = (int64_t)(unix_ns() - (seen_ns - times.started_ns));
        entry->duration_ns = times.duration_ns;
    }
    queue->running_first = (queue->running_first + 1) % BACKEND_QUEUE_DEPTH;
    queue->running_count--;
    queue->oldest_since_ns = seen_ns;
    end_job(queue, entry, NULL);
    return true;
}

static void end_held(struct queue *queue)
{
    struct held_job *held = &queue->held;
    if (!held->entry || queue->running_count > 0)
        return;
    if (held->wait_queue) {
        enum job_outcome outcome =
            context_job_outcome(queue->context, held->wait_queue, held->wait_sequence);
        if (outcome == JOB_PENDING && queue->channel)
            return;
        if (outcome != JOB_SUCCEEDED)
            fail(&held->failure, CANCELLED, "the job that this queue waited for did not succeed");
    }
    end_job(queue, held->entry, held->failure.code == XPUD__CODE__OK ? NULL : &held->failure);
    held->entry = NULL;
}

/* ---- Beginning ---- */

static bool check_launch(const struct context *context, const Xpud__Launch *launch,
                         struct backend_job *job, struct journal_entry *entry,
                         struct failure *failure)
{
    static struct launch_plan plan;
    const struct resource *module = map_find(&context->modules, launch->module);
    if (!module || launch->kernel >= module->kernel_count)
        return fail(failure, NOT_FOUND, "this context has no kernel %u of a module %" PRIu64,
                    launch->kernel, launch->module);
    entry->module = launch->module;
    entry->kernel = launch->kernel;
    if (!job_check_launch(&context->scope, module->kernels[launch->kernel], launch, &plan, failure))
        return false;

    for (int axis = 0; axis < 3; axis++) {
        entry->local[axis] = plan.group_size[axis];
        entry->global[axis] = (uint64_t)plan.group_size[axis] * plan.group_count[axis];
    }
    job->launch.module = module->module;
    job->launch.kernel = launch->kernel;
    job->launch.plan = &plan;
    return true;
}

/* Describes the job in `entry`, whether or not it passes. */
static bool check_job(struct queue *queue, const Xpud__Job *message, struct backend_job *job,
                      struct journal_entry *entry, struct failure *failure)
{
    const struct context *context = queue->context;
    switch (message ? message->body_case : XPUD__JOB__BODY__NOT_SET) {
    case XPUD__JOB__BODY_LAUNCH:
        entry->kind = JOB_KIND_KERNEL;
        return check_launch(context, message->launch, job, entry, failure);
    case XPUD__JOB__BODY_COPY:
        entry->kind = JOB_KIND_COPY;
        entry->bytes = message->copy->size;
        job->copy = message->copy;
        return job_check_copy(&context->scope, message->copy, failure);
    case XPUD__JOB__BODY_FILL:
        entry->kind = JOB_KIND_FILL;
        entry->bytes = message->fill->size;
        job->fill = message->fill;
        return job_check_fill(&context->scope, message->fill, failure);
    case XPUD__JOB__BODY_WAIT:
        entry->kind = JOB_KIND_WAIT;
        if (message->wait->queue == 0 || message->wait->queue == queue->id)
            return fail(failure, INVALID_ARGUMENT, "a wait must name another queue");
        return true;
    case XPUD__JOB__BODY_MARKER:
        entry->kind = JOB_KIND_MARKER;
        return true;
    case XPUD__JOB__BODY_ABORT:
        entry->kind = JOB_KIND_MARKER;
        return fail(failure, CANCELLED,
                    "a host task, or a job that this queue waited for, did not succeed");
    default:
        entry->kind = JOB_KIND_INVALID;
        return fail(failure, PROTOCOL, "a job is damaged, of an unknown kind, or over %u bytes",
                    LIMIT_JOB_BYTES);
    }
}

static bool take_label(const Xpud__Job *message, struct journal_entry *entry,
                       struct failure *failure)
{
    if (message->label[0] && !job_check_label(message->label, failure))
        return false;
    memcpy(entry->label, message->label, strlen(message->label) + 1);
    return true;
}

static bool needs_device(const struct journal_entry *entry)
{
    return entry->bytes > 0 || (entry->global[0] && entry->global[1] && entry->global[2]);
}

static bool start_on_device(struct queue *queue, struct backend_job *job,
                            struct journal_entry *entry, struct failure *failure)
{
    struct worker *worker = queue->context->worker;
    job->kind = (enum job_kind)entry->kind;
    if (!worker->backend->submit(queue->backend_queue, job, failure)) {
        worker_abort_if_lost(failure);
        return false;
    }
    if (queue->running_count == 0)
        queue->oldest_since_ns = monotonic_ns();
    size_t slot = (queue->running_first + queue->running_count++) % BACKEND_QUEUE_DEPTH;
    queue->running[slot] = (struct running_job){entry, ++worker->dispatched};
    return true;
}

static void begin_job(struct queue *queue, const Xpud__Job *message)
{
    struct journal_entry *entry = journal_writer_begin(&queue->context->worker->journal);
    entry->context = queue->context->id;
    entry->queue = queue->id;
    entry->submitted_ns =
        (int64_t)(message && message->submitted_ns ? message->submitted_ns : unix_ns());

    struct backend_job job;
    struct held_job *held = &queue->held;
    held->failure.code = XPUD__CODE__OK;
    held->wait_queue = 0;
    bool valid = check_job(queue, message, &job, entry, &held->failure);
    valid = message && take_label(message, entry, &held->failure) && valid;
    if (queue->stopped) {
        fail(&held->failure, CANCELLED, "not run, because an earlier job of its queue failed");
    } else if (valid && needs_device(entry)) {
        if (start_on_device(queue, &job, entry, &held->failure))
            return;
    } else if (valid && message->body_case == XPUD__JOB__BODY_WAIT) {
        held->wait_queue = message->wait->queue;
        held->wait_sequence = message->wait->sequence;
    }
    held->entry = entry;
}

static bool begin_next(struct queue *queue)
{
    static uint8_t packed[LIMIT_JOB_BYTES];
    size_t size;
    if (!dispatch_has_room(queue) || !queue_read_job(queue, packed, &size))
        return false;
    begin_job(queue, decode(packed, size));
    return true;
}

bool dispatch_has_room(const struct queue *queue)
{
    return queue->channel && !queue->held.entry && queue->running_count < BACKEND_QUEUE_DEPTH &&
           queue->jobs.cursor < queue->last_cursor &&
           journal_writer_can_begin(&queue->context->worker->journal);
}

bool dispatch_is_busy(const struct queue *queue)
{
    return queue->running_count > 0 || queue->held.entry;
}

bool dispatch_step(struct queue *queue, uint64_t now_ns)
{
    uint64_t ended_before = queue->ended;
    while (queue->running_count > 0 && end_oldest_running(queue, now_ns))
        ;
    end_held(queue);
    if (queue->ended != ended_before)
        queue_announce(queue);

    int begun = 0;
    while (begun < JOBS_PER_STEP && begin_next(queue))
        begun++;
    return begun > 0 || queue->ended != ended_before;
}
