#include "daemon/supervisor/queues/failed_queue.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/supervisor/modules/module.h"
#include "daemon/supervisor/queues/counter_set.h"
#include "daemon/supervisor/queues/journal_reader.h"
#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker.h"
#include "proto/job/region.h"

/* A ring holds at most 32,768 jobs. This keeps thousands of full ones from holding up the loop. */
#define RECORDS_PER_LOOP_TURN (1 << 19)

struct failed_queue {
    struct queue *queue;
    struct channel *channel;
    uint64_t cursor; /* of the ring's first job that is not in the history */
    Xpud__Code status;
    Xpud__Fault fault;
};

/* ---- Reading the jobs that are left ---- */

/* Receives each job of a ring, or NULL for a damaged one. Returning false ends the walk. */
typedef bool job_visitor_fn(void *data, const Xpud__Job *job);

static bool may_read_record(const uv_loop_t *loop)
{
    static uint64_t turn_ms;
    static size_t count;
    if (turn_ms != uv_now(loop))
        count = 0;
    turn_ms = uv_now(loop);
    return count++ < RECORDS_PER_LOOP_TURN;
}

static struct queue_ring *map_ring(const struct queue *queue)
{
    struct failure ignored;
    return memfd_map(queue->fds[QUEUE_FD_RING], sizeof(struct queue_ring), PROT_READ | PROT_WRITE,
                     &ignored);
}

/* Visits a ring's jobs, skipping the steps of recordings, and returns where it stopped. */
static uint64_t walk_ring(const struct queue *queue, struct queue_ring *memory, uint64_t cursor,
                          job_visitor_fn *visit, void *data)
{
    struct ring ring;
    ring_init(&ring, &memory->header, memory->data, sizeof memory->data);
    ring_resume(&ring, cursor);
    uint8_t packed[LIMIT_JOB_BYTES];
    size_t size;
    for (bool go_on = true; go_on && may_read_record(&queue->context->client->services->loop) &&
                            ring_take(&ring, packed, sizeof packed, &size);) {
        Xpud__Job *job = xpud__job__unpack(NULL, size, packed);
        go_on = (job && job->body_case == XPUD__JOB__BODY_STEP) || visit(data, job);
        message_free(job);
    }
    return ring.cursor;
}

struct kernel_search {
    const struct worker *worker;
    uint64_t sequence; /* of the last job visited */
    uint64_t first;
    uint64_t last;
    const char *name;
    bool has_others;
};

static bool find_kernel(void *data, const Xpud__Job *job)
{
    struct kernel_search *search = data;
    if (++search->sequence >= search->first && job) {
        const char *name = NULL;
        if (job->body_case == XPUD__JOB__BODY_LAUNCH)
            name = module_kernel_name(search->worker, job->launch->module, job->launch->kernel);
        search->has_others |= job->body_case == XPUD__JOB__BODY_REPLAY ||
                              (name && search->name && name != search->name);
        if (!search->name && !search->has_others)
            search->name = name;
    }
    return search->sequence < search->last;
}

void queue_name_kernels(const struct queue *queue, uint64_t first, uint64_t last, char *text,
                        size_t size)
{
    const struct queue_state state = queue_read_state(queue);
    const struct queue_checkpoint checkpoint = queue_state_load(&state);
    struct kernel_search search = {queue->context->worker, checkpoint.ended, first, .last = last};
    struct queue_ring *memory = map_ring(queue);
    if (memory) {
        walk_ring(queue, memory, checkpoint.cursor, find_kernel, &search);
        munmap(memory, sizeof *memory);
    }
    if (search.name)
        snprintf(text, size, "kernel %.300s%s", search.name,
                 search.has_others ? ", or one after it," : "");
    else
        snprintf(text, size, "a kernel%s", search.has_others ? " of a replay" : "");
}

/* ---- The history ---- */

static void describe_launch(const Xpud__Launch *launch, struct journal_entry *entry)
{
    entry->module = launch->module;
    entry->kernel = launch->kernel;
    for (size_t axis = 0; axis < 3; axis++) {
        entry->global[axis] = axis < launch->n_global ? launch->global[axis] : 1;
        entry->local[axis] = axis < launch->n_local ? launch->local[axis] : launch->n_local > 0;
    }
}

static enum job_kind describe_job(const Xpud__Job *job, struct journal_entry *entry)
{
    struct failure ignored;
    struct region region;
    switch (job ? job->body_case : XPUD__JOB__BODY__NOT_SET) {
    case XPUD__JOB__BODY_LAUNCH:
        describe_launch(job->launch, entry);
        return JOB_KIND_KERNEL;
    case XPUD__JOB__BODY_COPY:
        if (region_check(job->copy, &ignored)) {
            region = region_of_copy(job->copy);
            entry->bytes = region_bytes(&region);
        }
        return JOB_KIND_COPY;
    case XPUD__JOB__BODY_FILL:
        entry->bytes = job->fill->size;
        return JOB_KIND_FILL;
    case XPUD__JOB__BODY_REPLAY:
        return JOB_KIND_REPLAY;
    case XPUD__JOB__BODY_WAIT:
        return JOB_KIND_WAIT;
    case XPUD__JOB__BODY_WAIT_COUNTER: /* for a host task; the others are not recorded */
    case XPUD__JOB__BODY_MARKER:
    case XPUD__JOB__BODY_ABORT:
        return JOB_KIND_MARKER;
    default:
        return JOB_KIND_INVALID;
    }
}

static bool record_job(void *data, const Xpud__Job *job)
{
    const struct failed_queue *failed = data;
    const struct queue *queue = failed->queue;
    if (job && job->body_case == XPUD__JOB__BODY_SIGNAL) {
        context_fail_signal(queue->context, job->signal, failed->status, failed->fault);
        return true;
    }
    if (job && job->body_case == XPUD__JOB__BODY_WAIT_COUNTER && job->wait_counter->counters)
        return true;
    struct journal_entry entry = {
        .context = queue->context->id,
        .queue = queue->settings.queue,
        .submitted_ns = (int64_t)(job && job->submitted_ns ? job->submitted_ns : unix_ns()),
        .status = (uint8_t)failed->status,
    };
    entry.kind = describe_job(job, &entry);
    text_copy(entry.label, sizeof entry.label, job ? job->label : "");
    journal_reader_record(queue->context->worker, &entry);
    return true;
}

/*
 * Like a worker, this asks to be woken for later jobs, and releases the ring's room. The client
 * learns from the latter that its signals have been dealt with.
 */
static void record_ring(struct failed_queue *failed)
{
    struct queue_ring *memory = map_ring(failed->queue);
    if (!memory)
        return;
    atomic_store(&memory->header.reader_asleep, 1);
    failed->cursor = walk_ring(failed->queue, memory, failed->cursor, record_job, failed);
    atomic_store(&memory->header.read, failed->cursor);
    munmap(memory, sizeof *memory);
}

/* ---- The client ---- */

static void on_job(void *owner, void *message, UNUSED struct fd_list *fds)
{
    struct failed_queue *failed = owner;
    const Xpud__Job *job = message;
    if (failed->queue->settings.ring)
        record_ring(failed);
    else if (job->body_case != XPUD__JOB__BODY_STEP)
        record_job(failed, job);
    message_free(message);
}

static void on_closed(void *owner, UNUSED const struct failure *why)
{
    queue_free(((struct failed_queue *)owner)->queue);
}

static const struct channel_ops channel_ops = {
    .format = {.type = &xpud__job__descriptor},
    .received = on_job,
    .closed = on_closed,
};

/* Writes the failure into the completion page. If that fails, the client can still ask for it. */
static void write_page(const struct queue *queue, uint64_t completed, const struct failure *why)
{
    struct failure ignored;
    struct completion_page *page =
        memfd_map(queue->fds[QUEUE_FD_FILE], sizeof *page, PROT_READ | PROT_WRITE, &ignored);
    if (!page)
        return;
    if (!completion_reached(page, UINT64_MAX)) {
        completion_succeed(page, completed);
        completion_fail(page, why);
    }
    atomic_fetch_add(&page->wakeups, 1);
    completion_wake(page);
    munmap(page, sizeof *page);
}

void queue_fail(struct queue *queue, const struct failure *why)
{
    struct context *context = queue->context;
    const struct queue_state state = queue_read_state(queue);
    const struct queue_checkpoint checkpoint = queue_state_load(&state);
    failed_queues_add(&context->failed_queues, queue->settings.queue, checkpoint.completed);
    context->loss = *why;

    /* The counters fail first, so that a client which sees the queue's failure sees theirs too. */
    struct failed_queue first_look = {queue, NULL, checkpoint.cursor,
                                      checkpoint.stopped ? XPUD__CODE__CANCELLED : why->code,
                                      why->fault};
    record_ring(&first_look);
    write_page(queue, checkpoint.completed, why);
    struct failure ignored;
    struct failed_queue *failed = queue->failed = malloc(sizeof *failed);
    if (failed) {
        *failed = first_look;
        failed->channel =
            channel_new(&context->client->services->loop, take_fd(&queue->fds[QUEUE_FD_SOCKET]),
                        &channel_ops, failed, &ignored);
    }
    if (!failed || !failed->channel) {
        queue_free(queue);
        return;
    }
    channel_stop_sending(failed->channel);
    channel_receive_pending(failed->channel);
}

void failed_queue_free(struct failed_queue *failed)
{
    if (!failed)
        return;
    record_ring(failed);
    channel_free(failed->channel);
    free(failed);
}
