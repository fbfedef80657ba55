/*
 * xpud_replay: sends the queue's worker the steps of a recording that it lacks, and then one job
 * that runs them all. queue/replay_cache.h tracks what the worker has.
 *
 * Signals and waits divide a recording into parts. Each part is then a job, with the signals and
 * waits as jobs between them, and all go into the ring together.
 */
#include <assert.h>

#include "client/lib/base/error.h"
#include "client/lib/job/recording.h"
#include "client/lib/queue/submit.h"

/* The most that each job takes in the ring, with its time, label, length and padding. */
#define PART_JOB_BYTES (LIMIT_LABEL_BYTES + 41)
#define COUNTER_JOB_BYTES 56

static_assert((LIMIT_RECORDING_COUNTER_STEPS + 1) * (PART_JOB_BYTES + COUNTER_JOB_BYTES) <
                  QUEUE_RING_BYTES,
              "the jobs of a replay fit in the ring");

static enum submit_obstacle send_step_if_changed(xpud_queue *queue, const xpud_recording *recording,
                                                 uint32_t slot_number)
{
    const struct replay_slot *slot = &queue->replays.slots[slot_number];
    const struct recorded_step *recorded = &recording->steps[slot->next_step];
    if (recorded->version <= slot->version)
        return OBSTACLE_NONE;
    Xpud__Step step = *recorded->message;
    step.recording = slot_number;
    step.index = slot->next_step;
    step.first = step.index == 0 && slot->version == 0;
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_STEP;
    job.step = &step;
    return queue_try_submit(queue, &job, NULL);
}

static enum submit_obstacle send_changes(xpud_queue *queue, const xpud_recording *recording,
                                         uint32_t slot_number)
{
    struct replay_slot *slot = &queue->replays.slots[slot_number];
    while (slot->version != recording->version) {
        if (slot->next_step == 0)
            slot->next_version = recording->version;
        for (; slot->next_step < recording->count; slot->next_step++) {
            enum submit_obstacle obstacle = send_step_if_changed(queue, recording, slot_number);
            if (obstacle)
                return obstacle;
        }
        slot->version = slot->next_version;
        slot->next_step = 0;
    }
    return OBSTACLE_NONE;
}

static void write_part(xpud_queue *queue, uint32_t slot_number, uint32_t first_step,
                       xpud_event *event)
{
    Xpud__Replay replay = XPUD__REPLAY__INIT;
    replay.recording = slot_number;
    replay.first_step = first_step;
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_REPLAY;
    job.replay = &replay;
    queue_write_job(queue, &job, event);
}

static void write_counter_job(xpud_queue *queue, struct recorded_step *step, xpud_event *event)
{
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = step->counter_job;
    job.signal = &step->counter; /* the members of a oneof share their place */
    queue_write_job(queue, &job, event);
}

/* Sends the changed steps and the replay's jobs. The recording's and the queue's locks are held. */
static enum submit_obstacle try_replay(xpud_queue *queue, const xpud_recording *recording,
                                       xpud_event *event)
{
    const uint32_t slot_number = replay_cache_use_slot(&queue->replays, recording->id);
    const size_t counter_steps = recording->counter_step_count;
    enum submit_obstacle obstacle = send_changes(queue, recording, slot_number);
    if (!obstacle)
        obstacle = queue_find_obstacle(
            queue, PART_JOB_BYTES + counter_steps * (PART_JOB_BYTES + COUNTER_JOB_BYTES));
    const uint32_t step_count = counter_steps ? recording->count : 1;
    for (uint32_t i = 0; !obstacle && i < step_count; i++) {
        if (recording->steps[i].counters)
            write_counter_job(queue, &recording->steps[i], event);
        else if (i == 0 || recording->steps[i - 1].counters)
            write_part(queue, slot_number, i, event);
    }
    return obstacle;
}

/*
 * Waits for room in the ring without the recording's lock, since a host task that holds up the ring
 * may need that lock.
 */
static bool submit_replay(xpud_queue *queue, xpud_recording *recording, xpud_event *event,
                          struct failure *failure)
{
    for (;;) {
        pthread_mutex_lock(&recording->lock);
        bool empty = recording->count == 0;
        if (empty || !recording_check(recording, failure)) {
            pthread_mutex_unlock(&recording->lock);
            return empty && queue_submit_marker(queue, event, failure);
        }
        pthread_mutex_lock(&queue->lock);
        enum submit_obstacle obstacle = try_replay(queue, recording, event);
        pthread_mutex_unlock(&recording->lock);
        bool again = obstacle && queue_clear_obstacle(queue, obstacle, failure);
        pthread_mutex_unlock(&queue->lock);
        if (!again)
            return !obstacle;
    }
}

static bool recording_may_print(xpud_recording *recording)
{
    bool prints = false;
    pthread_mutex_lock(&recording->lock);
    for (uint32_t i = 0; i < recording->count; i++)
        prints |= recording->steps[i].kernel && recording->steps[i].kernel->signature->prints;
    pthread_mutex_unlock(&recording->lock);
    return prints;
}

xpud_status xpud_replay(xpud_queue *queue, xpud_recording *recording, xpud_event *event)
{
    if (event)
        *event = (xpud_event){0};
    if (!queue || !recording)
        return error_null();
    struct failure failure;
    if (recording->context != queue->context) {
        fail(&failure, INVALID_ARGUMENT, "the recording is of another context than the queue");
        return error_report(&failure);
    }
    if (!link_check_owner(queue->remote->link, &failure))
        return error_report(&failure);
    bool prints = queue->options.keep_output && recording_may_print(recording);
    bool ok = (!prints || kernel_output_prepare(&queue->output, &failure)) &&
              submit_replay(queue, recording, event, &failure);
    if (ok && prints)
        kernel_output_expect(&queue->output, queue->submitted);
    return error_unless(ok, &failure);
}
