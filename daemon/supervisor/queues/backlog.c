#include "daemon/supervisor/queues/backlog.h"

#include "proto/base/text.h"

/* The part of a ring that was copied last, each byte in its own place. */
static struct queue_ring copy;

static uint64_t read_ring_end(const struct queue *queue)
{
    uint64_t end;
    return pread(queue->fds[QUEUE_FD_RING], &end, sizeof end,
                 offsetof(struct queue_ring, header.written)) == sizeof end
               ? end
               : 0;
}

static bool copy_piece(const struct queue *queue, size_t offset, size_t size)
{
    return size == 0 || pread(queue->fds[QUEUE_FD_RING], copy.data + offset, size,
                              (off_t)(offsetof(struct queue_ring, data) + offset)) == (ssize_t)size;
}

/*
 * Copies the ring from `start` to `end`. The client may meanwhile overwrite jobs that have ended,
 * so only those after a checkpoint that is read afterwards are whole.
 */
static bool copy_ring(const struct queue *queue, uint64_t start, uint64_t end)
{
    if (end <= start || end - start > QUEUE_RING_BYTES)
        return false;
    const size_t offset = start % QUEUE_RING_BYTES;
    const size_t first_size = MIN(end - start, QUEUE_RING_BYTES - offset);
    copy.header.written = end;
    return copy_piece(queue, offset, first_size) && copy_piece(queue, 0, end - start - first_size);
}

static struct queue_checkpoint read_checkpoint(const struct queue *queue)
{
    const struct queue_state state = queue_read_state(queue);
    return queue_state_load(&state);
}

/* ---- Counting ---- */

static void skip_ended_jobs(struct queue *queue, struct queue_checkpoint checkpoint)
{
    if (checkpoint.cursor >= queue->counted_cursor) {
        queue->counted_cursor = checkpoint.cursor;
        queue->counted_sequence = checkpoint.ended;
    }
}

/* The job that the stamps show on the device, for one that the worker has not yet looked at. */
static uint64_t find_started_job(const struct queue *queue, const struct queue_state *state)
{
    const uint64_t ended = queue_state_load(state).ended;
    if (state->handed_over <= ended)
        return 0;
    const uint64_t stamped = queue_last_stamped(queue, state);
    return stamped > ended ? stamped : 0;
}

/* Takes the worker's record of the running job, if two readings agree that it is up to date. */
static void take_running_job(const struct queue_state *first, const struct queue_state *second,
                             struct backlog *backlog)
{
    const struct running_job *job = &first->running;
    const uint64_t now_ns = unix_ns();
    backlog->is_stopping = second->has_runaway;
    if (!job->sequence || job->sequence != second->running.sequence || !job->entry.measured ||
        job->entry.started_ns != second->running.entry.started_ns || job->entry.started_ns <= 0 ||
        (uint64_t)job->entry.started_ns > now_ns || job->entry.kind >= JOB_KIND_COUNT ||
        (job->sequence <= queue_state_load(second).ended && !backlog->is_stopping))
        return;
    backlog->running = job->sequence;
    backlog->is_timed = true;
    backlog->entry = job->entry;
    backlog->entry.duration_ns =
        MIN(job->entry.duration_ns, now_ns - (uint64_t)job->entry.started_ns);
    backlog->entry.label[LIMIT_LABEL_BYTES] = '\0';
    text_repair_utf8(backlog->entry.label);
}

struct backlog backlog_read(struct queue *queue, size_t *allowance)
{
    struct backlog backlog = {0};
    if (queue->failed)
        return backlog;
    const struct queue_state first = queue_read_state(queue);
    const uint64_t end = read_ring_end(queue);
    if (end <= queue_state_load(&first).cursor && !first.has_runaway)
        return backlog;
    skip_ended_jobs(queue, queue_state_load(&first));
    const uint64_t new_bytes = end - queue->counted_cursor;
    const bool is_copied = new_bytes <= *allowance && copy_ring(queue, queue->counted_cursor, end);
    const struct queue_state second = queue_read_state(queue);
    const struct queue_checkpoint checkpoint = queue_state_load(&second);
    skip_ended_jobs(queue, checkpoint);
    if (is_copied) {
        *allowance -= new_bytes;
        queue->counted_sequence += ring_jobs_count(&copy, &queue->counted_cursor);
    }

    if (queue->in_worker)
        take_running_job(&first, &second, &backlog);
    if (checkpoint.stopped)
        return backlog;
    if (queue->in_worker && !backlog.running)
        backlog.running = find_started_job(queue, &second);
    const uint64_t last_begun = MAX(backlog.running, checkpoint.ended);
    backlog.waiting_count =
        MIN(queue->counted_sequence - MIN(last_begun, queue->counted_sequence), QUEUE_RING_BYTES);
    return backlog;
}

/* ---- Listing ---- */

struct walk {
    uint64_t sequence;
    backlog_visitor_fn *visit;
    void *data;
};

static bool visit_next(void *data, const Xpud__Job *job)
{
    struct walk *walk = data;
    return walk->visit(walk->data, ++walk->sequence, job);
}

void backlog_walk(const struct queue *queue, int *allowance, backlog_visitor_fn *visit, void *data)
{
    const uint64_t end = read_ring_end(queue);
    if (*allowance <= 0 || !copy_ring(queue, read_checkpoint(queue).cursor, end))
        return;
    struct queue_checkpoint checkpoint = read_checkpoint(queue);
    ring_jobs_walk(&copy, &checkpoint.cursor, allowance, visit_next,
                   &(struct walk){checkpoint.ended, visit, data});
}
