#include "daemon/worker/engine/stepping.h"

#include <string.h>

#include "daemon/worker/engine/history.h"
#include "daemon/worker/engine/pace.h"
#include "daemon/worker/engine/turns.h"
#include "daemon/worker/queue/job_intake.h"

/* The steps that one queue is about to start. */
static struct {
    size_t count;
    struct backend_job jobs[PACE_TIMED_BATCH_JOBS];
    struct launch_plan plans[PACE_TIMED_BATCH_JOBS];
    struct start_gate gates[PACE_TIMED_BATCH_JOBS];
    struct journal_entry *entries[PACE_TIMED_BATCH_JOBS];
    uint32_t indexes[PACE_TIMED_BATCH_JOBS]; /* in the recording */
} batch;

static struct started_step *step_at(struct stepping *stepping, size_t index)
{
    return &stepping->steps[(stepping->first + index) % BACKEND_QUEUE_DEPTH];
}

/* ---- Starting ---- */

/* A step's row in the history has the replay's label and time of submission. */
static struct journal_entry *begin_entry(struct worker_queue *queue)
{
    const struct journal_entry *replay = queue->stepping.replay.entry;
    struct journal_entry *entry = journal_writer_begin(&queue->set->journal);
    entry->context = replay->context;
    entry->queue = replay->queue;
    entry->submitted_ns = replay->submitted_ns;
    memcpy(entry->label, replay->label, sizeof entry->label);
    return entry;
}

/* Takes up to `most` steps. A step's resources may have gone since the replay was prepared. */
static void batch_fill(struct worker_queue *queue, size_t most, struct failure *failure)
{
    struct journal_writer *journal = &queue->set->journal;
    struct recording_cursor cursor = queue->stepping.next;
    intake_reset();
    for (batch.count = 0;
         batch.count < most && intake_has_room() && journal_writer_can_begin(journal, 1) &&
         recordings_find_step(&queue->recordings, &cursor);
         cursor.index++) {
        size_t i = batch.count;
        batch.entries[i] = begin_entry(queue);
        batch.indexes[i] = cursor.index;
        if (!recordings_check_step(&queue->recordings, cursor, &batch.jobs[i], &batch.plans[i],
                                   batch.entries[i], failure)) {
            journal_writer_cancel(journal, batch.entries[i]);
            return;
        }
        batch.count++;
    }
}

static struct running_step *shared_step(const struct worker_queue *queue, uint64_t number)
{
    return &queue->file->steps.all[number % BACKEND_QUEUE_DEPTH];
}

/*
 * Numbers the batch's steps, and leaves them where the supervisor finds them if the worker dies.
 * Their gates must have been made.
 */
static void batch_share(const struct worker_queue *queue)
{
    const struct stepping *stepping = &queue->stepping;
    const uint64_t sequence = stepping->replay.sequence;
    uint64_t number = stepping->ended_count + stepping->count;
    bool follows_launch = stepping->launch_sequence == sequence;
    for (size_t i = 0; i < batch.count; i++) {
        number++;
        *shared_step(queue, number) = (struct running_step){.number = number,
                                                            .sequence = sequence,
                                                            .index = batch.indexes[i],
                                                            .follows_launch = follows_launch,
                                                            .entry = *batch.entries[i]};
        batch.gates[i].step = follows_launch ? number : 0;
        follows_launch |= batch.jobs[i].kind == JOB_KIND_KERNEL;
    }
    atomic_store_explicit(&queue->file->steps.last_number, number, memory_order_release);
}

/*
 * Starts up to `most` steps, and returns how many. One that is refused comes first in the next
 * batch, and only there sets `stepping.failure`. The loss of the device sets it at once.
 */
static size_t start_steps(struct worker_queue *queue, size_t most, bool has_begun)
{
    struct stepping *stepping = &queue->stepping;
    struct failure failure;
    failure.code = XPUD__CODE__OK;
    batch_fill(queue, most, &failure);
    for (size_t i = 0; i < batch.count; i++) {
        batch.gates[i] = queue_make_gate(queue, stepping->replay.sequence, has_begun || i > 0);
        batch.plans[i].start_gate = &batch.gates[i];
    }
    batch_share(queue);
    size_t started = 0;
    if (batch.count > 0)
        started = queue->set->device->backend->submit(queue->backend_queue, batch.jobs, batch.count,
                                                      XPUD__TIMING__TIMING_JOBS, &failure);
    if (started < batch.count && failure.code == XPUD__CODE__DEVICE_FAULT) {
        stepping->failure = failure;
        return 0;
    }
    for (size_t i = 0; i < started; i++) {
        *step_at(stepping, stepping->count++) =
            (struct started_step){batch.entries[i], stepping->replay.sequence};
        stepping->next.index = batch.indexes[i] + 1;
        if (batch.jobs[i].kind == JOB_KIND_KERNEL)
            stepping->launch_sequence = stepping->replay.sequence;
    }
    for (size_t i = started; i < batch.count; i++)
        journal_writer_cancel(&queue->set->journal, batch.entries[i]);

    if (!recordings_find_step(&queue->recordings, &stepping->next)) {
        stepping->replay.sequence = 0;
    } else if (started == 0 && failure.code != XPUD__CODE__OK) {
        stepping->failure = failure;
        failure_prefix(&stepping->failure, "step %u", stepping->next.index);
    }
    return started;
}

bool stepping_start(struct worker_queue *queue, const struct taken_job *replay,
                    struct recording_cursor first, struct start_gate *gate, struct failure *failure)
{
    struct stepping *stepping = &queue->stepping;
    stepping->replay = *replay;
    stepping->next = first;
    stepping->failure.code = XPUD__CODE__OK;
    size_t most = MIN(pace_free_spans(queue), turns_limit_steps(queue, PACE_TIMED_BATCH_JOBS));
    size_t started = start_steps(queue, MAX(most, 1), false);
    gate->accepted = batch.count > 0 && batch.gates[0].accepted;
    if (started == 0) {
        stepping->replay.sequence = 0;
        *failure = stepping->failure;
    }
    return started > 0;
}

bool stepping_continue(struct worker_queue *queue)
{
    static const struct backend_job replay = {.kind = JOB_KIND_REPLAY};
    struct stepping *stepping = &queue->stepping;
    if (stepping->failure.code == XPUD__CODE__OK && queue_is_cancelling(queue))
        fail(&stepping->failure, CANCELLED, "not finished, because its queue was closed");
    size_t most = turns_limit_steps(queue, PACE_TIMED_BATCH_JOBS);
    if (stepping->failure.code != XPUD__CODE__OK || most == 0 ||
        pace_free_spans(queue) < PACE_TIMED_BATCH_JOBS || !turns_admit(queue, &replay))
        return false;
    size_t started = start_steps(queue, most, true);
    worker_abort_if_lost(&stepping->failure);
    return started > 0;
}

/* ---- Ending ---- */

static void end_oldest_step(struct worker_queue *queue, const struct backend_times *times)
{
    struct stepping *stepping = &queue->stepping;
    struct journal_entry *entry = step_at(stepping, 0)->entry;
    /* Steps share their gate, so only its time shows that the driver skipped one. */
    bool was_skipped = !queue->device_stamp && start_stamps_are_closed(&queue->state->stamps) &&
                       times->duration_ns == 0;
    stepping->was_cut_short |= was_skipped;
    stepping->ended_count++;
    /* A replay that was given up has its row already. */
    if (was_skipped || queue->stopped) {
        if (entry)
            journal_writer_cancel(&queue->set->journal, entry);
    } else {
        shared_step(queue, stepping->ended_count)->journal_cursor =
            queue->set->journal.ring.cursor + 1;
        history_set_times(entry, history_convert_times(times));
        history_write(queue->set, &entry, 1);
    }
    stepping->first = (stepping->first + 1) % BACKEND_QUEUE_DEPTH;
    stepping->count--;

    struct backend_times *whole = &stepping->times;
    uint64_t ended_ns = times->started_ns + times->duration_ns;
    if (!whole->measured)
        *whole = *times;
    else if (times->measured && ended_ns > whole->started_ns + whole->duration_ns)
        whole->duration_ns = ended_ns - whole->started_ns;
}

enum backend_progress stepping_poll(struct worker_queue *queue, uint64_t sequence,
                                    struct backend_times *times, struct failure *failure)
{
    struct stepping *stepping = &queue->stepping;
    while (stepping->count > 0 && step_at(stepping, 0)->sequence == sequence) {
        struct backend_times step_times = {0};
        enum backend_progress progress =
            queue->set->device->backend->poll(queue->backend_queue, &step_times, failure);
        if (progress != BACKEND_DONE)
            return progress;
        end_oldest_step(queue, &step_times);
        turns_note_end(queue, monotonic_ns());
    }

    failure->code = XPUD__CODE__OK;
    if (stepping->replay.sequence == sequence) {
        if (stepping->failure.code == XPUD__CODE__OK)
            return BACKEND_RUNNING;
        *failure = stepping->failure;
        stepping->replay.sequence = 0;
    } else if (stepping->was_cut_short) {
        fail(failure, CANCELLED, "not finished, because its queue was closed");
    }
    *times = stepping->times;
    stepping->times = (struct backend_times){0};
    stepping->was_cut_short = false;
    return BACKEND_DONE;
}
