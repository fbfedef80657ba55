#include "daemon/supervisor/recovery/lost_steps.h"

#include "daemon/supervisor/modules/module.h"
#include "daemon/supervisor/queues/journal_reader.h"

struct lost_steps {
    struct queue_state state;
    struct running_steps shared;
    size_t count;
    struct running_step *unrecorded[BACKEND_QUEUE_DEPTH]; /* oldest first */
    size_t ended_count;                                   /* the first so many had ended */
    struct running_step *running;                         /* the next, or NULL */
    bool may_be_later; /* a step after `running` may have begun without a stamp to show it */
};

/* The worker's journal has been read to its end. */
static void list_unrecorded(const struct queue *queue, struct lost_steps *steps)
{
    const uint64_t read_cursor = queue->context->worker->journal.ring.cursor;
    const uint64_t last = steps->shared.last_number;
    for (uint64_t back = MIN(last, BACKEND_QUEUE_DEPTH); back-- > 0;) {
        struct running_step *step = &steps->shared.all[(last - back) % BACKEND_QUEUE_DEPTH];
        bool is_recorded = step->journal_cursor && step->journal_cursor <= read_cursor;
        if (step->number == last - back && !is_recorded)
            steps->unrecorded[steps->count++] = step;
    }
}

static void find_running(const struct queue *queue, struct lost_steps *steps)
{
    const struct queue_state *state = &steps->state;
    const uint64_t begun = start_stamps_last_begun(&state->stamps);
    const uint64_t sequence = MAX(begun, queue_state_load(state).ended + 1);
    const bool may_lack_stamp = queue->begun_on_device || state->unstamped >= sequence;
    for (size_t i = 0; i < steps->count && steps->unrecorded[i]->sequence <= sequence; i++) {
        struct running_step *step = steps->unrecorded[i];
        if (step->sequence < sequence) {
            steps->ended_count = i + 1;
        } else if (step->entry.kind != JOB_KIND_KERNEL) {
            continue;
        } else if (step->follows_launch ? step->number == state->stamps.step : begun == sequence) {
            steps->running = step;
            steps->ended_count = i;
            steps->may_be_later = false;
        } else if (may_lack_stamp) {
            steps->may_be_later = steps->running != NULL;
            steps->running = steps->running ? steps->running : step;
        }
    }
    steps->may_be_later |= state->unstamped > sequence;
}

/* False if the queue had no kernel on the device. */
static bool read_steps(const struct queue *queue, struct lost_steps *steps)
{
    *steps = (struct lost_steps){.state = queue_read_state(queue)};
    const struct queue_checkpoint checkpoint = queue_state_load(&steps->state);
    if (checkpoint.stopped || queue_state_last_started(&steps->state) <= checkpoint.ended ||
        pread(queue->fds[QUEUE_FD_FILE], &steps->shared, sizeof steps->shared,
              offsetof(struct queue_file, steps)) != sizeof steps->shared)
        return false;
    list_unrecorded(queue, steps);
    find_running(queue, steps);
    return true;
}

bool lost_steps_name_running(const struct queue *queue, char *text, size_t size)
{
    struct lost_steps steps;
    if (!read_steps(queue, &steps) || !steps.running)
        return false;
    const struct journal_entry *entry = &steps.running->entry;
    const char *name = module_kernel_name(queue->context->worker, entry->module, entry->kernel);
    if (name)
        snprintf(text, size, "kernel %.300s (step %u of a replay)%s", name, steps.running->index,
                 steps.may_be_later ? ", or one after it," : "");
    return name != NULL;
}

static void record_step(const struct queue *queue, const struct running_job *watched,
                        const struct running_step *step, Xpud__Code status)
{
    bool was_watched = watched->sequence == step->sequence && watched->step_number == step->number;
    struct journal_entry entry = was_watched ? watched->entry : step->entry;
    entry.context = queue->context->id;
    entry.status = (uint8_t)status;
    journal_reader_record(queue->context->worker, &entry);
}

void lost_steps_record(const struct queue *queue, Xpud__Code status)
{
    struct lost_steps steps;
    if (!read_steps(queue, &steps))
        return;
    for (size_t i = 0; i < steps.ended_count; i++)
        record_step(queue, &steps.state.running, steps.unrecorded[i], XPUD__CODE__OK);
    if (steps.running)
        record_step(queue, &steps.state.running, steps.running, status);
}
