#include "daemon/cpu_driver/scheduler.h"

#include <pthread.h>
#include <stdlib.h>

#include "daemon/common/log.h"
#include "daemon/cpu_driver/device.h"
#include "daemon/cpu_driver/knobs.h"
#include "daemon/cpu_driver/ticks.h"

struct stream {
    struct list node;     /* in `blocked` or `ready`, or in neither while it runs or is idle */
    struct list commands; /* the first is the one that is blocked, ready or running */
    cl_command_queue queue;
    uint64_t enqueued_ns; /* when the running command went to PoCL */
};

/*
 * Guards all of this, every stream's lists, and every change to an event. It is never held across
 * a call into PoCL, which may call back. Whoever sees an event signalled and then takes the lock
 * finds that the scheduler has finished with that command.
 */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct list blocked = {&blocked, &blocked};
static struct list ready = {&ready, &ready};
static bool dispatching;
static uint64_t launches_started;

static struct command *first_command(const struct stream *stream)
{
    return CONTAINER_OF(stream->commands.next, struct command, node);
}

/* A wait, once it is met, stays met even if the event is reset. */
static bool meet_waits(struct command *command)
{
    uint32_t unmet = 0;
    for (uint32_t i = 0; i < command->wait_count; i++) {
        struct event *event = command->waits[i];
        if (atomic_load(&event->signalled))
            event->live_commands--;
        else
            command->waits[unmet++] = event;
    }
    command->wait_count = unmet;
    return unmet == 0;
}

static void remove_first_command(struct stream *stream)
{
    struct command *command = CONTAINER_OF(list_shift(&stream->commands), struct command, node);
    for (uint32_t i = 0; i < command->wait_count; i++)
        command->waits[i]->live_commands--;
    if (command->signal)
        command->signal->live_commands--;
    command_free(command);
}

/* Files a stream that is not running under what its first command needs. */
static void place(struct stream *stream)
{
    list_remove(&stream->node);
    while (device_is_lost() && !list_is_empty(&stream->commands))
        remove_first_command(stream);
    if (!list_is_empty(&stream->commands))
        list_append(meet_waits(first_command(stream)) ? &ready : &blocked, &stream->node);
}

static void place_all(struct list *streams)
{
    struct list taken;
    list_init(&taken);
    list_move_all(&taken, streams);
    while (!list_is_empty(&taken))
        place(CONTAINER_OF(list_shift(&taken), struct stream, node));
}

static void signal_event(struct event *event, uint64_t started_ns, uint64_t ended_ns)
{
    event->times.kernelStart = ticks_at(started_ns);
    event->times.kernelEnd = ticks_at(ended_ns);
    atomic_store(&event->signalled, true);
    place_all(&blocked);
    pthread_cond_broadcast(&changed);
}

static void finish(struct stream *stream, uint64_t started_ns, uint64_t ended_ns)
{
    /* The command goes first, so that its kernel is free by the time the event says so. */
    struct event *event = first_command(stream)->signal;
    remove_first_command(stream);
    if (event)
        signal_event(event, started_ns, ended_ns);
    place(stream);
}

/* Drops every command that is not running. `stream` is the one whose command failed. */
static void lose_device(struct stream *stream)
{
    device_lose();
    place(stream);
    place_all(&ready);
    place_all(&blocked);
    pthread_cond_broadcast(&changed);
}

/* PoCL's clock is its own, so its times count from the moment that both clocks saw. */
static void read_times(cl_event event, uint64_t enqueued_ns, uint64_t *started_ns,
                       uint64_t *ended_ns)
{
    cl_ulong queued = 0;
    cl_ulong started = 0;
    cl_ulong ended = 0;
    pocl.api->clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_QUEUED, sizeof queued, &queued,
                                      NULL);
    pocl.api->clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof started, &started,
                                      NULL);
    pocl.api->clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof ended, &ended, NULL);
    uint64_t now = monotonic_ns();
    *ended_ns = MIN(enqueued_ns + (ended - queued), now);
    *started_ns = MIN(enqueued_ns + (started - queued), *ended_ns);
}

static void dispatch_and_unlock(void);

static void command_ended(cl_event event, cl_int status, void *data)
{
    struct stream *stream = data;
    uint64_t started_ns;
    uint64_t ended_ns;
    read_times(event, stream->enqueued_ns, &started_ns, &ended_ns);
    /* PoCL passes the status that was asked for, even if the command failed. */
    pocl.api->clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                             NULL);
    if (status != CL_COMPLETE)
        log_error("the CPU device is lost: a command ended with OpenCL error %d", status);

    pthread_mutex_lock(&lock);
    if (status == CL_COMPLETE)
        finish(stream, started_ns, ended_ns);
    else
        lose_device(stream);
    dispatch_and_unlock();
}

/* Without the lock. Once the callback is set, the stream and the command may be gone. */
static bool hand_over(struct stream *stream, struct command *command)
{
    cl_event event = NULL;
    stream->enqueued_ns = monotonic_ns();
    cl_int error = command_enqueue(command, stream->queue, &event);
    if (error == CL_SUCCESS)
        error = pocl.api->clFlush(stream->queue);
    if (error == CL_SUCCESS)
        error = pocl.api->clSetEventCallback(event, CL_COMPLETE, command_ended, stream);
    if (event)
        pocl.api->clReleaseEvent(event);
    if (error != CL_SUCCESS)
        log_error("the CPU device is lost: PoCL refused a command with OpenCL error %d", error);
    return error == CL_SUCCESS;
}

static void start(struct stream *stream)
{
    struct command *command = first_command(stream);
    if (command->kind == COMMAND_BARRIER) {
        uint64_t now = monotonic_ns();
        finish(stream, now, now);
    } else if (command->kind == COMMAND_LAUNCH && launches_started++ == knobs.lose_device_after) {
        lose_device(stream);
    } else {
        pthread_mutex_unlock(&lock);
        bool running = hand_over(stream, command);
        pthread_mutex_lock(&lock);
        if (!running)
            lose_device(stream);
    }
}

/*
 * One thread at a time starts what is ready, and the others leave their streams to it. So two
 * launches never set one kernel's arguments at once, and a callback that PoCL makes straight from
 * clSetEventCallback does not recurse.
 */
static void dispatch_and_unlock(void)
{
    if (!dispatching) {
        dispatching = true;
        while (!list_is_empty(&ready))
            start(CONTAINER_OF(list_shift(&ready), struct stream, node));
        dispatching = false;
    }
    pthread_mutex_unlock(&lock);
}

ze_result_t stream_new(struct stream **out)
{
    struct stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    list_init(&stream->node);
    list_init(&stream->commands);
    cl_int error;
    stream->queue = pocl.api->clCreateCommandQueue(pocl.context, pocl.device,
                                                   CL_QUEUE_PROFILING_ENABLE, &error);
    if (error == CL_SUCCESS)
        *out = stream;
    else
        free(stream);
    return pocl_result(error);
}

void stream_free(struct stream *stream)
{
    pocl.api->clReleaseCommandQueue(stream->queue);
    free(stream);
}

bool stream_is_idle(struct stream *stream)
{
    pthread_mutex_lock(&lock);
    bool idle = list_is_empty(&stream->commands);
    pthread_mutex_unlock(&lock);
    return idle;
}

ze_result_t stream_submit(struct stream *stream, struct command *command)
{
    pthread_mutex_lock(&lock);
    if (device_is_lost()) {
        pthread_mutex_unlock(&lock);
        command_free(command);
        return ZE_RESULT_ERROR_DEVICE_LOST;
    }
    for (uint32_t i = 0; i < command->wait_count; i++)
        command->waits[i]->live_commands++;
    if (command->signal)
        command->signal->live_commands++;

    bool was_idle = list_is_empty(&stream->commands);
    list_append(&stream->commands, &command->node);
    if (was_idle)
        place(stream);
    dispatch_and_unlock();
    return ZE_RESULT_SUCCESS;
}

void scheduler_signal(struct event *event)
{
    pthread_mutex_lock(&lock);
    uint64_t now = monotonic_ns();
    signal_event(event, now, now);
    dispatch_and_unlock();
}

void scheduler_reset(struct event *event)
{
    pthread_mutex_lock(&lock);
    atomic_store(&event->signalled, false);
    pthread_mutex_unlock(&lock);
}

ze_result_t scheduler_wait(struct event *event, uint64_t timeout_ns)
{
    /* The bound is over a century, which serves for "no timeout" and cannot overflow. */
    struct timespec deadline = timespec_from_ns(monotonic_ns() + MIN(timeout_ns, UINT64_MAX / 4));
    int error = 0;
    pthread_mutex_lock(&lock);
    while (!atomic_load(&event->signalled) && !device_is_lost() && !error)
        error = pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &deadline);
    bool signalled = atomic_load(&event->signalled);
    pthread_mutex_unlock(&lock);
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    return signalled ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

bool scheduler_uses(const struct event *event)
{
    pthread_mutex_lock(&lock);
    bool used = event->live_commands > 0;
    pthread_mutex_unlock(&lock);
    return used;
}
