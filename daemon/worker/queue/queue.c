#include "daemon/worker/queue/queue.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "daemon/log/log.h"

void queue_activate(struct worker_queue *queue)
{
    queue->set->busy_at_ns = queue->busy_at_ns = monotonic_ns();
    bool urgent = queue->priority == XPUD__PRIORITY__PRIORITY_HIGH;
    if (list_is_empty(&queue->active_link))
        list_append(&queue->set->active[urgent ? QUEUES_URGENT : QUEUES_ORDINARY],
                    &queue->active_link);
    list_remove(&queue->parked_link);
}

void queue_park(struct worker_queue *queue, struct list *waiters)
{
    list_remove(&queue->active_link);
    list_append(waiters, &queue->parked_link);
}

void queue_wake_counter_waiters(struct queue_set *set)
{
    list_for_each (queue, &set->counter_waiters, struct worker_queue, parked_link) {
        if (!counter_wait_request_notice(&queue->deferred.wait.progress))
            queue_activate(queue);
    }
}

/* Activates the queues that are parked for a job of this one, up to job `sequence`. */
static void wake_waiters(struct worker_queue *queue, uint64_t sequence)
{
    list_for_each (waiter, &queue->waiters, struct worker_queue, parked_link) {
        if (waiter->deferred.wait.sequence <= sequence)
            queue_activate(waiter);
    }
}

static void on_closed(void *owner, const struct failure *why)
{
    struct worker_queue *queue = owner;
    if (why)
        log_warning("closed queue %" PRIu64 ": %s", queue->id, why->message);
    queue_abandon(queue);
}

static void pause_socket_if_full(struct worker_queue *queue)
{
    channel_set_paused(queue->channel, !ring_has_room(&queue->socket_jobs, LIMIT_JOB_BYTES));
}

static void copy_job_to_ring(struct worker_queue *queue, const Xpud__Job *job)
{
    uint8_t packed[LIMIT_JOB_BYTES];
    /* A job that is too large becomes an empty record, which is refused in its turn. */
    size_t size =
        xpud__job__get_packed_size(job) <= sizeof packed ? xpud__job__pack(job, packed) : 0;
    ring_write(&queue->socket_jobs, packed, size);
    ring_publish(&queue->socket_jobs, queue->socket_jobs.cursor);
    pause_socket_if_full(queue);
}

static void on_job(void *owner, void *message, UNUSED struct fd_list *fds)
{
    struct worker_queue *queue = owner;
    if (!queue->page)
        copy_job_to_ring(queue, message);
    message_free(message);
    queue_activate(queue);
}

static void set_receiving(void *owner, bool receiving)
{
    struct worker_queue *queue = owner;
    atomic_store(&queue->state->receiving, receiving && !queue->page);
}

static const struct channel_ops channel_ops = {
    .format = {.type = &xpud__job__descriptor},
    .max_waiting = LIMIT_QUEUED_REPLIES,
    .received = on_job,
    .closed = on_closed,
    .set_receiving = set_receiving,
};

static void send_progress(struct worker_queue *queue)
{
    Xpud__Empty progress = XPUD__EMPTY__INIT;
    Xpud__QueueMessage message = XPUD__QUEUE_MESSAGE__INIT;
    message.body_case = XPUD__QUEUE_MESSAGE__BODY_PROGRESS;
    message.progress = &progress;
    channel_send(queue->channel, &message.base, NULL, 0);
}

/* ---- Opening and closing ---- */

static bool map_memory(struct worker_queue *queue, const struct fd_list *fds,
                       struct failure *failure)
{
    const int protection = PROT_READ | PROT_WRITE;
    struct queue_output **output = &queue->printing.output;
    return (queue->ring_memory = memfd_map(fds->fds[QUEUE_FD_RING], sizeof *queue->ring_memory,
                                           protection, failure)) &&
           (queue->file =
                memfd_map(fds->fds[QUEUE_FD_FILE], sizeof *queue->file, protection, failure)) &&
           (fds->count <= QUEUE_FD_OUTPUT ||
            (*output = memfd_map(fds->fds[QUEUE_FD_OUTPUT], sizeof **output, protection, failure)));
}

static void resume_from_checkpoint(struct worker_queue *queue)
{
    struct queue_ring *memory = queue->ring_memory;
    struct queue_checkpoint checkpoint = queue_state_load(queue->state);
    queue->ended = queue->completed = checkpoint.ended;
    queue->ended_cursor = checkpoint.cursor;
    atomic_store(&queue->state->stamps.begun, 0);
    atomic_store(&queue->state->stamps.step, 0);
    atomic_store(&queue->state->handed_over, 0);
    atomic_store(&queue->state->running.sequence, 0);
    atomic_store(&queue->file->steps.last_number, 0);

    ring_init(&queue->jobs, &memory->header, memory->data, sizeof memory->data);
    ring_resume(&queue->jobs, checkpoint.cursor);
    ring_release(&queue->jobs, checkpoint.cursor);
    queue->socket_jobs = queue->jobs;
    queue->socket_jobs.cursor = ring_end(&queue->jobs);
    if (!queue->page) {
        pause_socket_if_full(queue);
    } else if (atomic_load(&queue->state->announced) != queue->ended) {
        /* The last worker died between ending a job and telling of it. */
        completion_succeed(queue->page, queue->ended);
        send_progress(queue);
        queue_announce(queue);
    }
}

/* Takes a free entry of the stamp table. NULL if the table is full, or the backend uses none. */
static struct device_stamp *take_device_stamp(const struct worker_queue *queue, uint64_t context_id)
{
    const struct queue_set *set = queue->set;
    for (size_t i = 0; set->device->backend->stamps_pin && i < DEVICE_STAMP_COUNT; i++) {
        struct device_stamp *stamp = &set->journal.memory->device_stamps.entries[i];
        if (stamp->queue == 0) {
            stamp->context = context_id;
            atomic_store(&stamp->begun, 0);
            atomic_store(&stamp->step, 0);
            stamp->queue = queue->id;
            return stamp;
        }
    }
    return NULL;
}

static bool queue_init(struct worker_queue *queue, const struct grants *grants,
                       const Xpud__StartQueue *start, struct fd_list *fds, struct failure *failure)
{
    const struct worker_device *device = queue->set->device;
    if (!map_memory(queue, fds, failure))
        return false;
    queue->state = &queue->file->state;
    queue->page = start->ring ? &queue->file->page : NULL;
    queue->device_stamp = take_device_stamp(queue, start->context);
    queue->backend_queue = device->backend->queue_open(device->handle, queue->priority, failure);
    if (!queue->backend_queue ||
        !recordings_init(&queue->recordings, device->backend,
                         queue_steps_replays(queue) ? NULL : queue->backend_queue, grants,
                         queue->state, fd_list_take(fds, QUEUE_FD_FILE), failure))
        return false;
    queue->channel = channel_new(queue->set->loop, fd_list_take(fds, QUEUE_FD_SOCKET), &channel_ops,
                                 queue, failure);
    return queue->channel != NULL;
}

void queue_free(struct worker_queue *queue)
{
    list_remove(&queue->active_link);
    list_remove(&queue->parked_link);
    wake_waiters(queue, UINT64_MAX);
    queue_clear_deferred(queue);
    for (size_t i = 0; i < queue->signal_count; i++)
        counter_use_release(&queue_signal_at(queue, i)->use);
    channel_free(queue->channel);
    printing_stop_waiting(&queue->printing);
    recordings_fini(&queue->recordings);
    if (queue->backend_queue)
        queue->set->device->backend->queue_close(queue->backend_queue);
    if (queue->device_stamp)
        queue->device_stamp->queue = 0;
    if (queue->ring_memory)
        munmap(queue->ring_memory, sizeof *queue->ring_memory);
    if (queue->file)
        munmap(queue->file, sizeof *queue->file);
    if (queue->printing.output)
        munmap(queue->printing.output, sizeof *queue->printing.output);
    free(queue);
}

struct worker_queue *queue_new(struct queue_set *set, const struct grants *grants,
                               const Xpud__StartQueue *start, struct fd_list *fds,
                               struct failure *failure)
{
    struct worker_queue *queue = calloc(1, sizeof *queue);
    if (!queue) {
        fail_no_memory(failure);
        return NULL;
    }
    queue->set = set;
    queue->id = start->queue;
    queue->priority = start->priority;
    queue->timing = start->timing;
    queue->clocks.run_limit_ns = start->run_limit_ns;
    queue->clocks.wait_limit_ns = start->wait_limit_ns;
    queue->printing = (struct printing){
        .printer = &set->printer,
        .job_limit_bytes = start->ring ? LIMIT_OUTPUT_BYTES : LIMIT_COMPLETION_OUTPUT_BYTES,
        .awaits_reader = start->await_reader,
    };
    queue->last_cursor = UINT64_MAX;
    list_init(&queue->active_link);
    list_init(&queue->parked_link);
    list_init(&queue->waiters);
    if (!queue_init(queue, grants, start, fds, failure)) {
        worker_abort_if_lost(failure);
        queue_free(queue);
        return NULL;
    }
    return queue;
}

void queue_start(struct worker_queue *queue)
{
    resume_from_checkpoint(queue);
    queue_activate(queue);
}

void queue_abandon(struct worker_queue *queue)
{
    if (queue->channel) {
        start_stamps_close(&queue->state->stamps);
        queue->clocks.running_since_ns = monotonic_ns();
        queue->last_cursor = ring_end(&queue->jobs);
        /* The client would not notice a close, since the supervisor holds the socket too. */
        channel_stop_sending(queue->channel);
    }
    channel_free(queue->channel);
    queue->channel = NULL;
    queue_activate(queue);
}

bool queue_can_move(struct worker_queue *queue)
{
    queue_announce(queue);
    return queue->span_count == 0 && atomic_load(&queue->state->announced) == queue->ended;
}

bool queue_is_cancelling(const struct worker_queue *queue)
{
    return queue->stopped || !queue->channel || queue->clocks.waited_too_long;
}

/* ---- Jobs in flight ---- */

bool queue_take_job(struct worker_queue *queue, uint8_t *packed, size_t *size)
{
    if (ring_take(&queue->jobs, packed, LIMIT_JOB_BYTES, size))
        return true;
    if (queue->jobs.broken && queue->channel) {
        log_warning("closed queue %" PRIu64 ": its client damaged the ring", queue->id);
        queue_abandon(queue);
    }
    if (!queue->channel)
        queue->last_cursor = queue->jobs.cursor;
    return false;
}

static void save_checkpoint(struct worker_queue *queue)
{
    queue_state_save(queue->state, (struct queue_checkpoint){queue->ended, queue->completed,
                                                             queue->ended_cursor, queue->stopped});
}

void queue_forbid_repeating(struct worker_queue *queue, uint64_t sequence)
{
    _Atomic uint64_t *last = &queue->state->unrepeatable;
    if (sequence > atomic_load_explicit(last, memory_order_relaxed))
        atomic_store_explicit(last, sequence, memory_order_release);
}

static void release_ring(struct worker_queue *queue)
{
    ring_release(&queue->jobs, queue->ended_cursor);
    if (!queue->page && queue->channel)
        pause_socket_if_full(queue);
}

void queue_release_steps(struct worker_queue *queue)
{
    if (queue->job_count > 0 || queue->signal_count > 0 || queue->deferred.job.sequence ||
        queue->ended_cursor == queue->jobs.cursor)
        return;
    queue->ended_cursor = queue->jobs.cursor;
    save_checkpoint(queue);
    release_ring(queue);
}

uint64_t queue_next_sequence(const struct worker_queue *queue)
{
    return queue->ended + queue->job_count + queue->signal_count + 1;
}

uint64_t queue_last_begun(const struct worker_queue *queue)
{
    return queue->device_stamp ? atomic_load(&queue->device_stamp->begun)
                               : start_stamps_last_begun(&queue->state->stamps);
}

struct start_gate queue_make_gate(const struct worker_queue *queue, uint64_t sequence,
                                  bool follows_launch)
{
    return (struct start_gate){.stamps = &queue->state->stamps,
                               .sequence = sequence,
                               .device_stamp = queue->device_stamp,
                               .follows_launch = follows_launch};
}

struct taken_job *queue_job_in_flight(struct worker_queue *queue, size_t index)
{
    return &queue->jobs_in_flight[(queue->first_job + index) % QUEUE_JOBS_IN_FLIGHT];
}

void queue_add_span(struct worker_queue *queue, const struct taken_job *jobs, size_t count,
                    struct journal_entry *batch)
{
    if (queue->span_count == 0) {
        queue->oldest_since_ns = monotonic_ns();
        queue->set->running_by_priority[queue->priority]++;
    }
    queue->spans[(queue->first_span + queue->span_count++) % BACKEND_QUEUE_DEPTH] =
        (struct job_span){
            .job_count = (uint32_t)count,
            .starts_gated = jobs->gated,
            .is_stepped = jobs->is_stepped,
            .first_sequence = jobs->sequence,
            .number = ++queue->set->device->spans_started,
            .batch = batch,
        };
    for (size_t i = 0; i < count; i++)
        *queue_job_in_flight(queue, queue->job_count++) = jobs[i];
}

void queue_drop_oldest_jobs(struct worker_queue *queue, size_t count)
{
    queue->first_job = (queue->first_job + count) % QUEUE_JOBS_IN_FLIGHT;
    queue->job_count -= count;
}

void queue_drop_oldest_span(struct worker_queue *queue)
{
    queue->first_span = (queue->first_span + 1) % BACKEND_QUEUE_DEPTH;
    if (--queue->span_count == 0) {
        queue->set->running_by_priority[queue->priority]--;
        queue->turns.running_width = 0;
    }
}

struct pending_signal *queue_signal_at(struct worker_queue *queue, size_t index)
{
    return &queue->signals[(queue->first_signal + index) % QUEUE_PENDING_SIGNALS];
}

void queue_clear_deferred(struct worker_queue *queue)
{
    struct deferred_job *deferred = &queue->deferred;
    counter_use_release(&deferred->wait.counter);
    counter_use_release(&deferred->lost_signal);
    deferred->job = (struct taken_job){0};
    deferred->wait = (struct job_wait){0};
}

void queue_forget_resource(struct worker_queue *queue, const struct resource *resource)
{
    const struct backend *backend = queue->set->device->backend;
    recordings_forget_resource(&queue->recordings, resource);
    if (backend->queue_forget)
        backend->queue_forget(queue->backend_queue);
}

uint64_t queue_oldest_span_number(const struct worker_queue *queue)
{
    return queue->span_count ? queue->spans[queue->first_span].number : UINT64_MAX;
}

enum span_activity queue_activity(const struct worker_queue *queue)
{
    const struct job_span *span = &queue->spans[queue->first_span];
    if (queue_last_begun(queue) >= span->first_sequence)
        return ACTIVITY_RUNNING;
    if (atomic_load(&queue->state->unstamped) >= span->first_sequence)
        return ACTIVITY_MAYBE_RUNNING;
    return span->starts_gated ? ACTIVITY_WAITING : ACTIVITY_TRANSFER;
}

bool queue_may_run_kernel(const struct worker_queue *queue)
{
    return queue->span_count > 0 && queue_activity(queue) >= ACTIVITY_MAYBE_RUNNING;
}

/* ---- Telling the client ---- */

void queue_finish_printing(struct worker_queue *queue)
{
    if (queue->printing.state != PRINTING_RUNNING)
        return;
    const struct backend *backend = queue->set->device->backend;
    if (backend->queue_flush_output)
        backend->queue_flush_output(queue->backend_queue);
    printing_end(&queue->printing);
}

static void send_completion(struct worker_queue *queue, uint64_t sequence,
                            const struct job_times *times, const struct failure *failure)
{
    Xpud__Failure failure_message;
    Xpud__Completion completion = XPUD__COMPLETION__INIT;
    completion.sequence = sequence;
    completion.measured = times->measured;
    completion.started_ns = times->started_ns;
    completion.duration_ns = times->duration_ns;
    if (queue->printing.output) {
        static char text[LIMIT_COMPLETION_OUTPUT_BYTES];
        completion.output.data = (uint8_t *)text;
        completion.output.len = queue_output_read(queue->printing.output, text, sizeof text);
    }
    if (failure) {
        failure_message = failure_to_message(failure);
        completion.failure = &failure_message;
    }
    Xpud__QueueMessage message = XPUD__QUEUE_MESSAGE__INIT;
    message.body_case = XPUD__QUEUE_MESSAGE__BODY_COMPLETION;
    message.completion = &completion;
    channel_send(queue->channel, &message.base, NULL, 0);
}

/* The checkpoint comes first: a job that its client has seen end must never run again. */
void queue_stop(struct worker_queue *queue, const struct failure *why)
{
    bool was_stopped = queue->stopped;
    queue->stopped = true;
    save_checkpoint(queue);
    if (queue->page && !was_stopped)
        completion_fail(queue->page, why);
    wake_waiters(queue, UINT64_MAX);
}

void queue_end_jobs(struct worker_queue *queue, size_t count, uint64_t end_cursor,
                    const struct job_times *times, const struct failure *failure)
{
    queue->ended += count;
    queue->ended_cursor = end_cursor;
    if (failure) {
        queue_stop(queue, failure);
    } else {
        queue->completed = queue->ended;
        save_checkpoint(queue);
        wake_waiters(queue, queue->completed);
    }

    if (queue->page && !failure) {
        if (times->measured)
            completion_set_timing(queue->page, queue->ended, times->started_ns, times->duration_ns);
        completion_succeed(queue->page, queue->ended);
    }
    while (!queue->page && queue->channel && count > 0)
        send_completion(queue, queue->ended - --count, times, failure);
}

void queue_announce(struct worker_queue *queue)
{
    release_ring(queue);
    if (queue->page && completion_take_wake_request(queue->page, queue->ring_memory))
        waker_wake(&queue->set->waker, queue->page);
    if (queue->page && completion_take_notice_request(queue->page, queue->ring_memory) &&
        queue->channel)
        send_progress(queue);
    if (queue->page || !queue->channel || channel_is_flushed(queue->channel))
        atomic_store_explicit(&queue->state->announced, queue->ended, memory_order_release);
}
