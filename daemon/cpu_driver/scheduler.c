#include "daemon/cpu_driver/scheduler.h"

#include <pthread.h>
#include <stdlib.h>

#include "daemon/cpu_driver/crash.h"
#include "daemon/cpu_driver/device.h"
#include "daemon/cpu_driver/knobs.h"
#include "daemon/cpu_driver/parking.h"
#include "daemon/cpu_driver/ready.h"
#include "daemon/cpu_driver/ticks.h"
#include "daemon/log/log.h"

/*
 * A command may end before its callback is set, and the thread that handed it over then starts the
 * next one too. After this many, a caller of the API leaves that to a thread of PoCL's.
 */
#define CALLER_MOST_ENDS 2

struct stream {
    struct list node;     /* in `ready` or a list below; in none while it runs or is idle */
    struct list commands; /* the first is the one that is blocked, ready or running */
    cl_command_queue queue;
    ze_command_queue_priority_t priority;
    uint64_t enqueued_ns; /* when the running command went to PoCL; 0 if no event needs times */
    bool skipping;        /* a launch was taken back, and so are the commands behind it */
};

/*
 * Guards all of this, every stream's lists, and every change to an event. It is never held across
 * a call into PoCL, which may call back. Whoever sees an event signalled and then takes the lock
 * finds that the scheduler has finished with that command.
 */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct list blocked = {&blocked, &blocked};
static struct list quick = {&quick, &quick};          /* ready, and in need of no thread */
static struct list held = {&held, &held};             /* ready, but refused by launch_try_to_run */
static struct list released = {&released, &released}; /* were held, and go before `ready` */
static struct ready ready;
static unsigned running;       /* commands that PoCL has */
static unsigned running_width; /* the threads that they can use */
static enum {
    PROBE_NONE,
    PROBE_SENT,   /* an empty command is waiting for a thread of PoCL's */
    PROBE_PASSED, /* it has found one, which the next command can have */
    PROBE_STALE,  /* a command has started since it was sent, so it proves nothing */
} probe;
static bool dispatching;
static uint64_t ends_in_dispatch; /* commands that have ended since that thread began */
static uint64_t launches_started;

static struct command *first_command(const struct stream *stream)
{
    return CONTAINER_OF(stream->commands.next, struct command, node);
}

/* A wait, once it is met, stays met even if the event is reset. */
static bool meet_waits(struct command *command)
{
    for (uint32_t i = command->unmet_count; i-- > 0;) {
        struct event *event = command->waits[i];
        if (atomic_load(&event->signalled)) {
            event->live_commands--;
            command->waits[i] = command->waits[--command->unmet_count];
            command->waits[command->unmet_count] = event;
        }
    }
    return command->unmet_count == 0;
}

static void add_command(struct stream *stream, struct command *command)
{
    command->unmet_count = command->wait_count;
    for (uint32_t i = 0; i < command->wait_count; i++)
        command->waits[i]->live_commands++;
    if (command->signal)
        command->signal->live_commands++;
    list_append(&stream->commands, &command->node);
}

static void remove_first_command(struct stream *stream)
{
    struct command *command = CONTAINER_OF(list_shift(&stream->commands), struct command, node);
    for (uint32_t i = 0; i < command->unmet_count; i++)
        command->waits[i]->live_commands--;
    if (command->signal)
        command->signal->live_commands--;
    if (command->script) {
        list_append(&command->script->commands, &command->node);
        command->script->away--;
    } else {
        command_free(command);
    }
}

/* Files a stream that is not running under what its first command needs. */
static void place(struct stream *stream)
{
    list_remove(&stream->node);
    while (device_is_lost() && !list_is_empty(&stream->commands))
        remove_first_command(stream);
    stream->skipping &= !list_is_empty(&stream->commands);
    if (list_is_empty(&stream->commands))
        pthread_cond_broadcast(&changed);
    else if (!meet_waits(first_command(stream)))
        list_append(&blocked, &stream->node);
    else if (stream->skipping || command_is_quick(first_command(stream)))
        list_append(&quick, &stream->node);
    else
        ready_add(&ready, stream->priority, &stream->node);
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
    for (size_t i = 0; i < READY_LEVELS; i++)
        place_all(&ready.levels[i]);
    place_all(&quick);
    place_all(&held);
    place_all(&released);
    place_all(&blocked);
    pthread_cond_broadcast(&changed);
}

static void stop_running(const struct stream *stream)
{
    struct command *command = first_command(stream);
    running--;
    ends_in_dispatch++;
    running_width -= command_width(command);
    if (command->kind == COMMAND_LAUNCH && launch_stop_running(command->launch))
        list_move_all(&released, &held);
}

static bool dispatch_and_unlock(uint64_t most_ends);

static void command_ended(cl_event event, cl_int status, void *data)
{
    struct stream *stream = data;
    uint64_t started_ns = 0;
    uint64_t ended_ns = 0;
    if (stream->enqueued_ns)
        pocl_read_times(event, stream->enqueued_ns, &started_ns, &ended_ns);
    /* PoCL passes the status that was asked for, even if the command failed. */
    pocl.api->clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                             NULL);
    if (status != CL_COMPLETE)
        log_error("the CPU device is lost: a command ended with OpenCL error %d", status);

    pthread_mutex_lock(&lock);
    stop_running(stream);
    if (status == CL_COMPLETE)
        finish(stream, started_ns, ended_ns);
    else
        lose_device(stream);
    dispatch_and_unlock(UINT64_MAX);
}

/* Without the lock. Once the callback is set, the stream and the command may be gone. */
static bool hand_over(struct stream *stream, struct command *command)
{
    cl_event event = NULL;
    stream->enqueued_ns = command->signal ? monotonic_ns() : 0;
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
    if (stream->skipping || command_is_quick(command)) {
        uint64_t started_ns = command->signal ? monotonic_ns() : 0;
        bool ran = !stream->skipping && command_run_quick(command);
        finish(stream, started_ns, ran && command->signal ? monotonic_ns() : started_ns);
    } else if (command->kind == COMMAND_LAUNCH && !launch_try_to_run(command->launch)) {
        list_append(&held, &stream->node);
    } else if (command->kind == COMMAND_LAUNCH && !launch_pass_gate(command->launch)) {
        launch_stop_running(command->launch);
        stream->skipping = true;
        place(stream);
    } else if (command->kind == COMMAND_LAUNCH && launches_started++ == knobs.lose_device_after) {
        launch_stop_running(command->launch);
        lose_device(stream);
    } else {
        running++;
        probe = probe == PROBE_SENT || probe == PROBE_STALE ? PROBE_STALE : PROBE_NONE;
        running_width += command_width(command);
        unsigned wanted = running_width;
        pthread_mutex_unlock(&lock);
        parking_make_room(wanted);
        bool accepted = hand_over(stream, command);
        pthread_mutex_lock(&lock);
        if (!accepted) {
            stop_running(stream);
            lose_device(stream);
        }
    }
}

static void probe_passed(UNUSED void *data)
{
    pthread_mutex_lock(&lock);
    probe = probe == PROBE_STALE ? PROBE_NONE : PROBE_PASSED;
    dispatch_and_unlock(UINT64_MAX);
}

/*
 * A wide launch has every thread until it runs out of groups, and PoCL does not say when that is.
 * An empty command finds out. It gives up the lock meanwhile, so the caller must look again.
 */
static void send_probe(void)
{
    probe = PROBE_SENT;
    pthread_mutex_unlock(&lock);
    bool sent = pocl_call(probe_passed);
    pthread_mutex_lock(&lock);
    if (!sent)
        probe = PROBE_PASSED;
}

static bool has_waiting_stream(void)
{
    bool found = !list_is_empty(&released);
    for (size_t i = 0; i < READY_LEVELS; i++)
        found |= !list_is_empty(&ready.levels[i]);
    return found;
}

/*
 * False if it stops early. Quick commands come first, so that what is behind them competes for the
 * thread that has come free. A stream that was held has won its turn already, and would lose it
 * again and again to a more urgent one.
 */
static bool start_ready(uint64_t most_ends)
{
    ends_in_dispatch = 0;
    for (;;) {
        struct list *node;
        if (!list_is_empty(&quick)) {
            node = list_shift(&quick);
        } else if (ends_in_dispatch >= most_ends) {
            return false;
        } else if (running >= pocl.threads || !has_waiting_stream()) {
            break;
        } else if (running_width < pocl.threads || probe == PROBE_PASSED) {
            node = list_is_empty(&released) ? ready_take(&ready) : list_shift(&released);
        } else if (probe == PROBE_NONE) {
            send_probe();
            continue;
        } else {
            break;
        }
        start(CONTAINER_OF(node, struct stream, node));
    }
    if (probe == PROBE_PASSED)
        probe = PROBE_NONE;
    if (running == 0)
        parking_end();
    return true;
}

/*
 * One thread at a time starts what is ready, and the others leave their streams to it. So two
 * launches never set one kernel's arguments at once, and a callback that PoCL makes straight from
 * clSetEventCallback does not recurse.
 */
static bool dispatch_and_unlock(uint64_t most_ends)
{
    bool complete = true;
    if (!dispatching) {
        dispatching = true;
        complete = start_ready(most_ends);
        dispatching = false;
    }
    pthread_mutex_unlock(&lock);
    return complete;
}

static void resume_dispatch(UNUSED void *data)
{
    pthread_mutex_lock(&lock);
    dispatch_and_unlock(UINT64_MAX);
}

static void dispatch_briefly_and_unlock(void)
{
    if (!dispatch_and_unlock(CALLER_MOST_ENDS) && !pocl_call(resume_dispatch))
        resume_dispatch(NULL);
}

/* The lock is never given back, so that no launch begins in the moments before the process dies. */
static void blame_launch(const char *symbol)
{
    const struct timespec deadline = timespec_from_ns(monotonic_ns() + 100 * NS_PER_MS);
    if (pthread_mutex_clocklock(&lock, CLOCK_MONOTONIC, &deadline) == 0)
        launch_blame(symbol);
}

void scheduler_init(void)
{
    ready_init(&ready);
    crash_watch(blame_launch);
}

ze_result_t stream_new(const ze_command_queue_desc_t *desc, struct stream **out)
{
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    if (desc->ordinal != 0 || desc->index >= pocl.threads)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if ((unsigned)desc->priority > ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH)
        return ZE_RESULT_ERROR_INVALID_ENUMERATION;
    if (desc->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    struct stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    list_init(&stream->node);
    list_init(&stream->commands);
    stream->priority = desc->priority;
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

/* A script that is named twice would be in use the second time. */
static ze_result_t check_scripts(struct script *const *scripts, size_t count)
{
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    for (size_t i = 0; i < count; i++) {
        bool in_use = scripts[i]->away > 0;
        for (size_t earlier = 0; earlier < i; earlier++)
            in_use |= scripts[earlier] == scripts[i];
        if (in_use)
            return ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t stream_execute(struct stream *stream, struct script *const *scripts, size_t count,
                           struct command *last)
{
    pthread_mutex_lock(&lock);
    ze_result_t result = check_scripts(scripts, count);
    if (result != ZE_RESULT_SUCCESS) {
        pthread_mutex_unlock(&lock);
        command_free(last);
        return result;
    }
    bool was_idle = list_is_empty(&stream->commands);
    for (size_t i = 0; i < count; i++) {
        struct script *script = scripts[i];
        for (; !list_is_empty(&script->commands); script->away++)
            add_command(stream, CONTAINER_OF(list_shift(&script->commands), struct command, node));
    }
    if (last)
        add_command(stream, last);
    if (was_idle)
        place(stream);
    dispatch_briefly_and_unlock();
    return ZE_RESULT_SUCCESS;
}

ze_result_t stream_submit(struct stream *stream, struct command *command)
{
    return stream_execute(stream, NULL, 0, command);
}

bool scheduler_runs(const struct script *script)
{
    pthread_mutex_lock(&lock);
    bool runs = script->away > 0;
    pthread_mutex_unlock(&lock);
    return runs;
}

void scheduler_signal(struct event *event)
{
    pthread_mutex_lock(&lock);
    uint64_t now = monotonic_ns();
    signal_event(event, now, now);
    dispatch_briefly_and_unlock();
}

void scheduler_reset(struct event *event)
{
    pthread_mutex_lock(&lock);
    atomic_store(&event->signalled, false);
    pthread_mutex_unlock(&lock);
}

static ze_result_t wait_until(bool (*is_over)(const void *), const void *subject,
                              uint64_t timeout_ns)
{
    /* The bound is over a century, which serves for "no timeout" and cannot overflow. */
    struct timespec deadline = timespec_from_ns(monotonic_ns() + MIN(timeout_ns, UINT64_MAX / 4));
    int error = 0;
    pthread_mutex_lock(&lock);
    while (!is_over(subject) && !device_is_lost() && !error)
        error = pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &deadline);
    bool over = is_over(subject);
    pthread_mutex_unlock(&lock);
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    return over ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

static bool is_signalled(const void *event)
{
    return atomic_load(&((const struct event *)event)->signalled);
}

static bool has_no_command(const void *stream)
{
    return list_is_empty(&((const struct stream *)stream)->commands);
}

ze_result_t scheduler_wait(struct event *event, uint64_t timeout_ns)
{
    return wait_until(is_signalled, event, timeout_ns);
}

ze_result_t stream_wait(struct stream *stream, uint64_t timeout_ns)
{
    return wait_until(has_no_command, stream, timeout_ns);
}

bool scheduler_uses(const struct event *event)
{
    pthread_mutex_lock(&lock);
    bool used = event->live_commands > 0;
    pthread_mutex_unlock(&lock);
    return used;
}
