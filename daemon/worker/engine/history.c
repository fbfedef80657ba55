#include "daemon/worker/engine/history.h"

#include "daemon/worker/engine/stepping.h"
#include "proto/base/clock.h"

/* Reading the clocks for every job would delay its result, so their offset is kept for this long.
 */
#define OFFSET_KEPT_NS NS_PER_MS

struct job_times history_convert_times(const struct backend_times *times)
{
    static uint64_t offset_ns;
    static uint64_t kept_until_ns;
    if (!times->measured)
        return (struct job_times){0};
    if (times->started_ns + times->duration_ns >= kept_until_ns) {
        offset_ns = clock_offset_ns();
        kept_until_ns = monotonic_ns() + OFFSET_KEPT_NS;
    }
    return (struct job_times){true, (int64_t)(times->started_ns + offset_ns), times->duration_ns};
}

void history_set_times(struct journal_entry *entry, struct job_times times)
{
    entry->measured = times.measured;
    entry->started_ns = times.started_ns;
    entry->duration_ns = times.duration_ns;
}

void history_write(struct queue_set *set, struct journal_entry *const *entries, size_t count)
{
    if (!journal_writer_end(&set->journal, entries, count))
        return;
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Report report = XPUD__REPORT__INIT;
    report.body_case = XPUD__REPORT__BODY_JOURNAL;
    report.journal = &empty;
    report_send(set->supervisor, &report, -1);
}

/* ---- Jobs that the driver does not time to their end ---- */

/* Whether the record is about the oldest span, and not about an earlier one. */
static bool is_watching_oldest_span(const struct worker_queue *queue)
{
    return atomic_load_explicit(&queue->state->running.sequence, memory_order_relaxed) >=
           queue->spans[queue->first_span].first_sequence;
}

/* The job of the oldest span that has begun last, or else its first. */
static struct taken_job *find_current_job(struct worker_queue *queue, uint64_t begun)
{
    size_t index = 0;
    while (index + 1 < queue->spans[queue->first_span].job_count &&
           queue_job_in_flight(queue, index + 1)->sequence <= begun)
        index++;
    return queue_job_in_flight(queue, index);
}

/* The jobs of a batch share one clock, since none of them will have a time of its own. */
static void describe_current_job(struct worker_queue *queue)
{
    struct running_job *running = &queue->state->running;
    const struct taken_job *job = find_current_job(queue, queue_last_begun(queue));
    const struct started_step *step = stepping_current_step(queue, job->sequence);
    const uint64_t step_number = step ? queue->stepping.ended_count + 1 : 0;
    if (running->sequence == job->sequence && running->step_number == step_number)
        return;
    struct journal_entry entry = step ? *step->entry : *job->entry;
    if (!job->is_stepped && is_watching_oldest_span(queue))
        history_set_times(&entry,
                          (struct job_times){running->entry.measured, running->entry.started_ns,
                                             running->entry.duration_ns});
    /* The supervisor reads the record twice, and takes it if it has the same job both times. */
    atomic_exchange(&running->sequence, 0);
    running->step_number = step_number;
    running->charged_ns = 0;
    running->entry = entry;
    atomic_store_explicit(&running->sequence, job->sequence, memory_order_release);
}

void history_watch(struct worker_queue *queue, bool is_running, uint64_t now_ns)
{
    struct running_job *running = &queue->state->running;
    const struct job_span *span = &queue->spans[queue->first_span];
    if (span->job_count > 0)
        describe_current_job(queue);
    if (!is_running || (span->is_stepped && !running->step_number))
        return;
    if (running->entry.measured) {
        running->entry.duration_ns = now_ns - queue->clocks.first_seen_ns;
        return;
    }
    queue->clocks.first_seen_ns = now_ns;
    running->entry.started_ns = (int64_t)(now_ns + clock_offset_ns());
    running->entry.measured = true;
}

void history_set_watched_times(const struct worker_queue *queue, struct journal_entry *entry)
{
    const struct journal_entry *watched = &queue->state->running.entry;
    if (is_watching_oldest_span(queue))
        history_set_times(entry,
                          (struct job_times){false, watched->started_ns, watched->duration_ns});
}

void history_charge_stopped_job(struct worker_queue *queue, Xpud__Code status)
{
    struct running_job *running = &queue->state->running;
    if (queue->job_count == 0 || !is_watching_oldest_span(queue) || !running->entry.measured)
        return;
    const struct job_times times = {true, running->entry.started_ns, running->entry.duration_ns};
    const struct taken_job *job = find_current_job(queue, running->sequence);
    struct started_step *step = stepping_current_step(queue, job->sequence);
    running->charged_ns = times.duration_ns;
    history_set_times(step ? step->entry : job->entry, times);
    if (step) {
        step->entry->status = (uint8_t)status;
        history_write(queue->set, &step->entry, 1);
        step->entry = NULL;
    }
}

void history_charge_overrun(struct worker_queue *queue)
{
    struct journal_entry overrun;
    if (!running_job_describe_overrun(&queue->state->running, &overrun) ||
        !journal_writer_can_begin(&queue->set->journal, 1))
        return;
    struct journal_entry *entry = journal_writer_begin(&queue->set->journal);
    *entry = overrun;
    history_write(queue->set, &entry, 1);
}
