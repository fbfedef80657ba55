#include "daemon/supervisor/queues/failed_queue.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "daemon/supervisor/queues/counter_set.h"
#include "daemon/supervisor/queues/journal_reader.h"
#include "daemon/supervisor/queues/lost_jobs.h"
#include "daemon/supervisor/workers/context.h"

struct failed_queue {
    struct queue *queue; /* NULL once it is freed, while its ring is still being read */
    struct channel *channel;
    struct lost_jobs jobs;
    uv_idle_t reader; /* runs while jobs are left to read */
};

/* ---- The jobs that are left ---- */

static void free_record(uv_handle_t *reader)
{
    free(reader->data);
}

/* Gives up what failed_queue_free kept for reading the ring. */
static void finish_reading(struct failed_queue *failed)
{
    struct context *context = failed->jobs.context;
    close_fd(&failed->jobs.ring_fd);
    context->client->tenant->other_fds--;
    context->unread_rings--;
    context_release_unused_counters(context);
    context_unref(context);
    uv_close((uv_handle_t *)&failed->reader, free_record);
}

static void read_more(uv_idle_t *reader)
{
    struct failed_queue *failed = reader->data;
    if (!lost_jobs_read_more(&failed->jobs))
        return;
    uv_idle_stop(reader);
    if (!failed->queue)
        finish_reading(failed);
}

/* ---- The client ---- */

static void on_job(void *owner, void *message, UNUSED struct fd_list *fds)
{
    struct failed_queue *failed = owner;
    if (!failed->queue->settings.ring)
        lost_jobs_add(&failed->jobs, message);
    else if (!lost_jobs_read(&failed->jobs))
        uv_idle_start(&failed->reader, read_more);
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

/* A queue's jobs run one after another, so a kernel's start proves the end of all before it. */
static uint64_t last_finished(const struct queue *queue, const struct queue_state *state)
{
    uint64_t begun = start_stamps_last_begun(&state->stamps);
    return begun > 0 && queue->settings.ring && !queue_state_load(state).stopped ? begun - 1 : 0;
}

/* Charges a job that was given up for the time until its worker's end. */
static void charge_overrun(struct context *context, const struct running_job *runaway)
{
    struct journal_entry overrun;
    if (runaway->entry.measured)
        journal_reader_count_busy(context, runaway->entry.started_ns, runaway->entry.duration_ns);
    if (running_job_describe_overrun(runaway, &overrun))
        journal_reader_record(context->worker, &overrun);
}

void queue_fail(struct queue *queue, const struct failure *why)
{
    struct context *context = queue->context;
    const struct queue_state state = queue_read_state(queue);
    const struct queue_checkpoint checkpoint = queue_state_load(&state);
    context->loss = *why;
    if (state.has_runaway)
        charge_overrun(context, &state.running);

    struct lost_jobs jobs = {
        .context = context,
        .queue_id = queue->settings.queue,
        .ring_fd = queue->fds[QUEUE_FD_RING],
        .cursor = checkpoint.cursor,
        .last_cursor = UINT64_MAX,
        .status = checkpoint.stopped ? XPUD__CODE__CANCELLED : why->code,
        .fault = why->fault,
        .completed = checkpoint.completed,
        .finished = last_finished(queue, &state),
        .sequence = checkpoint.ended,
        .last_interrupted = MAX(queue_state_last_started(&state), checkpoint.ended + 1),
        .running = state.running,
    };
    /* The counters fail first, so that a client which sees the queue's failure sees theirs too. */
    bool is_read = lost_jobs_read(&jobs);
    jobs.finished = 0; /* the client is about to learn that all the rest have failed */
    failed_queues_add(&context->failed_queues, queue->settings.queue, jobs.completed);
    write_page(queue, jobs.completed, why);
    uv_loop_t *loop = &context->client->services->loop;
    struct failure ignored;
    struct failed_queue *failed = queue->failed = malloc(sizeof *failed);
    if (failed) {
        *failed = (struct failed_queue){.queue = queue, .jobs = jobs};
        uv_idle_init(loop, &failed->reader);
        failed->reader.data = failed;
        failed->channel = channel_new(loop, take_fd(&queue->fds[QUEUE_FD_SOCKET]), &channel_ops,
                                      failed, &ignored);
    }
    if (!failed || !failed->channel) {
        queue_free(queue);
        return;
    }
    if (!is_read)
        uv_idle_start(&failed->reader, read_more);
    channel_stop_sending(failed->channel);
    channel_receive_pending(failed->channel);
}

void failed_queue_free(struct failed_queue *failed)
{
    if (!failed)
        return;
    channel_free(failed->channel);
    struct context *context = context_ref(failed->jobs.context);
    context->unread_rings++;
    context->client->tenant->other_fds++;
    failed->jobs.ring_fd = take_fd(&failed->queue->fds[QUEUE_FD_RING]);
    failed->jobs.last_cursor = failed->jobs.cursor + QUEUE_RING_BYTES;
    failed->queue = NULL;
    if (lost_jobs_read(&failed->jobs))
        finish_reading(failed);
    else
        uv_idle_start(&failed->reader, read_more);
}
