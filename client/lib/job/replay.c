#include "client/lib/job/replay.h"

#include <string.h>

#include "client/lib/base/error.h"
#include "client/lib/job/recording.h"
#include "client/lib/queue/queue.h"

static uint32_t find_slot(struct replays *replays, const xpud_recording *recording)
{
    uint32_t oldest = 0;
    for (uint32_t i = 0; i < LIMIT_QUEUE_RECORDINGS; i++) {
        if (replays->slots[i].recording == recording->id)
            return i;
        if (replays->slots[i].used_at < replays->slots[oldest].used_at)
            oldest = i;
    }
    replays->slots[oldest] = (struct replay_slot){.recording = recording->id};
    return oldest;
}

static enum obstacle send_step(xpud_queue *queue, const xpud_recording *recording, uint32_t number)
{
    const struct replay_slot *slot = &queue->replays.slots[number];
    const struct recorded_step *recorded = &recording->steps[slot->next_step];
    if (recorded->version <= slot->version)
        return OBSTACLE_NONE;
    Xpud__Step step = *recorded->message;
    step.recording = number;
    step.index = slot->next_step;
    step.first = step.index == 0 && slot->version == 0;
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_STEP;
    job.step = &step;
    return queue_try_submit(queue, &job, NULL);
}

static enum obstacle send_changes(xpud_queue *queue, const xpud_recording *recording,
                                  uint32_t number)
{
    struct replay_slot *slot = &queue->replays.slots[number];
    while (slot->version != recording->version) {
        if (slot->next_step == 0)
            slot->next_version = recording->version;
        for (; slot->next_step < recording->count; slot->next_step++) {
            enum obstacle obstacle = send_step(queue, recording, number);
            if (obstacle)
                return obstacle;
        }
        slot->version = slot->next_version;
        slot->next_step = 0;
    }
    return OBSTACLE_NONE;
}

/* The locks of both are held. */
static enum obstacle try_replay(xpud_queue *queue, const xpud_recording *recording,
                                xpud_event *event)
{
    struct replays *replays = &queue->replays;
    if (replays->lane_id != queue->lane->id)
        memset(replays->slots, 0, sizeof replays->slots);
    replays->lane_id = queue->lane->id;

    Xpud__Replay replay = XPUD__REPLAY__INIT;
    replay.recording = find_slot(replays, recording);
    replays->slots[replay.recording].used_at = ++replays->count;
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_REPLAY;
    job.replay = &replay;
    enum obstacle obstacle = send_changes(queue, recording, replay.recording);
    return obstacle ? obstacle : queue_try_submit(queue, &job, event);
}

/* It waits without the recording's lock, which a host task that is in the way may want. */
static bool replay(xpud_queue *queue, xpud_recording *recording, xpud_event *event,
                   struct failure *failure)
{
    for (;;) {
        pthread_mutex_lock(&recording->lock);
        bool empty = recording->count == 0;
        if (empty || !recording_check(recording, failure)) {
            pthread_mutex_unlock(&recording->lock);
            return empty && queue_submit_marker(queue, NULL, event, failure);
        }
        pthread_mutex_lock(&queue->lock);
        enum obstacle obstacle = try_replay(queue, recording, event);
        pthread_mutex_unlock(&recording->lock);
        bool again = obstacle && queue_get_past(queue, obstacle, failure);
        pthread_mutex_unlock(&queue->lock);
        if (!again)
            return !obstacle;
    }
}

static bool may_print(xpud_recording *recording)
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
    if (!link_check_owner(queue->context->connection->link, &failure))
        return error_report(&failure);
    bool prints = queue->options.keep_output && may_print(recording);
    bool ok =
        (!prints || output_prepare(queue, &failure)) && replay(queue, recording, event, &failure);
    if (ok && prints)
        output_expect(queue);
    return error_unless(ok, &failure);
}
