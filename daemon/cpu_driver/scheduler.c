#include "daemon/cpu_driver/scheduler.h"

#include <pthread.h>
#include <stdlib.h>

#include "daemon/cpu_driver/base/host.h"
#include "daemon/cpu_driver/base/knobs.h"
#include "daemon/cpu_driver/crash.h"
#include "daemon/cpu_driver/device.h"
#include "daemon/cpu_driver/ready.h"
#include "daemon/cpu_driver/ticks.h"
#include "daemon/log/log.h"

struct stream {
    struct list node;     /* in `ready` or one of the lists below, or in none */
    struct list commands; /* the first is the one that is blocked, ready or running */
    ze_command_queue_priority_t priority;
    bool skipping;       /* a launch was taken back, and so are the commands behind it */
    unsigned threads;    /* that are running the first command */
    uint64_t started_ns; /* when that command began, if it signals an event */
};

/*
 * Guards all of this, every stream, and every change to an event. Whoever sees an event signalled
 * and then takes the lock finds that the scheduler has finished with that command.
 */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;      /* for callers that wait */
static pthread_cond_t work_arrived = PTHREAD_COND_INITIALIZER; /* for idle threads of the pool */
static struct list blocked = {&blocked, &blocked};             /* waiting for an event */
static struct list quick = {&quick, &quick};                   /* ready, and in need of no thread */
static struct list joinable = {&joinable,
                               &joinable}; /* running a launch that had groups to spare */
static struct ready ready;
static unsigned idle_threads;
static uint64_t launches_started;

/* ---- Streams and their commands ---- */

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
    place_all(&blocked);
    pthread_cond_broadcast(&changed);
}

/* The clock is read only for a command whose event will hold the time. */
static uint64_t time_if_needed(const struct command *command)
{
    return command->signal ? monotonic_ns() : 0;
}

static void run_quick_commands(void)
{
    while (!list_is_empty(&quick)) {
        struct stream *stream = CONTAINER_OF(list_shift(&quick), struct stream, node);
        const struct command *command = first_command(stream);
        uint64_t started_ns = time_if_needed(command);
        bool has_work = !stream->skipping && command->kind != COMMAND_BARRIER;
        if (has_work)
            command_run(command);
        finish(stream, started_ns, has_work ? time_if_needed(command) : started_ns);
    }
}

/* ---- The pool's threads ---- */

/*
 * Wakes up to `helpers` idle threads, and one more if a stream is ready. That one does the same
 * when it takes the stream. They are woken after the unlock, so that they need not wait for it.
 */
static void unlock_and_wake(uint64_t helpers)
{
    uint64_t wanted = helpers + (ready_first_level(&ready) < READY_LEVELS);
    unsigned idle = idle_threads;
    pthread_mutex_unlock(&lock);
    if (idle > 0 && wanted >= idle) {
        pthread_cond_broadcast(&work_arrived);
        return;
    }
    for (uint64_t i = 0; i < MIN(wanted, idle); i++)
        pthread_cond_signal(&work_arrived);
}

/*
 * Does this thread's part of the stream's first command, and gives up the lock meanwhile. The last
 * thread to return from a command finishes it.
 */
static void take_part(struct stream *stream, struct group_memory *memory)
{
    const struct command *command = first_command(stream);
    struct launch *launch = command->launch;
    bool is_first = stream->threads++ == 0;
    if (launch) {
        /* Under the lock, so that the first group goes to the thread that passed the gate. */
        struct group_range claimed = launch_claim_groups(launch);
        uint64_t helpers = is_first ? launch_unclaimed_groups(launch) : 0;
        if (helpers > 0)
            list_append(&joinable, &stream->node);
        unlock_and_wake(helpers);
        launch_run_groups(launch, claimed, memory);
    } else {
        unlock_and_wake(0);
        command_run(command);
    }
    pthread_mutex_lock(&lock);
    list_remove(&stream->node); /* from `joinable`, because every group is claimed by now */
    if (--stream->threads == 0)
        finish(stream, stream->started_ns, time_if_needed(command));
}

static void begin_command(struct stream *stream, struct group_memory *memory)
{
    const struct command *command = first_command(stream);
    if (command->launch && !launch_begin(command->launch)) {
        stream->skipping = true;
        place(stream);
    } else if (command->launch && launches_started++ == knobs.lose_device_after) {
        lose_device(stream);
    } else {
        stream->started_ns = time_if_needed(command);
        take_part(stream, memory);
    }
}

/*
 * The running launch that a free thread should help, or NULL: the most urgent, and among equals the
 * oldest. A ready stream of the same priority goes first, because a thread that joins a launch
 * stays with it, and would leave that stream waiting for as long as the launch runs.
 */
static struct stream *find_launch_to_join(void)
{
    struct stream *chosen = NULL;
    size_t level_to_beat = ready_first_level(&ready);
    list_for_each (stream, &joinable, struct stream, node) {
        size_t level = ready_level_of(stream->priority);
        if (level < level_to_beat && launch_unclaimed_groups(first_command(stream)->launch) > 0) {
            chosen = stream;
            level_to_beat = level;
        }
    }
    return chosen;
}

/* False if there is nothing to do. No launch begins after a crash, because it would be lost. */
static bool run_next(struct group_memory *memory)
{
    if (crash_has_happened())
        return false;
    struct stream *running = find_launch_to_join();
    if (running) {
        take_part(running, memory);
        return true;
    }
    struct list *node = ready_take(&ready);
    if (node)
        begin_command(CONTAINER_OF(node, struct stream, node), memory);
    return node != NULL;
}

/* Quick commands come first, so that what is behind them competes for this thread. */
static void *serve(void *memory)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        run_quick_commands();
        if (run_next(memory))
            continue;
        idle_threads++;
        pthread_cond_wait(&work_arrived, &lock);
        idle_threads--;
    }
    return NULL;
}

bool scheduler_start(struct failure *failure)
{
    ready_init(&ready);
    return thread_pool_start(serve, failure);
}

/* ---- Calls from the API ---- */

ze_result_t stream_new(const ze_command_queue_desc_t *desc, struct stream **out)
{
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    if (desc->ordinal != 0 || desc->index >= host.threads)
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
    *out = stream;
    return ZE_RESULT_SUCCESS;
}

void stream_free(struct stream *stream)
{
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
    run_quick_commands();
    unlock_and_wake(0);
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
    run_quick_commands();
    unlock_and_wake(0);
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
