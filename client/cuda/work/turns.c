#include "client/cuda/work/turns.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include "client/cuda/driver/driver.h"
#include "client/cuda/work/capture.h"
#include "client/cuda/work/kernels.h"
#include "proto/base/thread.h"

/*
 * So soon after a launch, the device counts as busy with no question. The driver has one lock for a
 * context, and waking a thread that has waited for it costs the program ten launches.
 */
#define JUST_LAUNCHED_NS (50 * NS_PER_US)

/* The watcher's pause while nobody waits for the device. */
#define LONG_PAUSE_NS (2 * NS_PER_MS)

/* Otherwise the pause is a small part of the time that the work has had, within these bounds. */
#define SHORTEST_PAUSE_NS (50 * NS_PER_US)
#define LONGEST_SHORT_PAUSE_NS NS_PER_MS
#define PAUSE_DIVISOR 32

/* After so long with no work, the watcher sleeps until a launch wakes it. */
#define IDLE_NS (100 * NS_PER_MS)

/* A longer time between two looks means that the process was stopped or suspended. */
#define MOST_BUSY_NS (50 * NS_PER_MS)

#define STOP_PATIENCE_NS (100 * NS_PER_MS)

/* Guarded by the streams' lock. */
struct turns {
    struct device *device; /* NULL until the watcher runs */
    struct turn_seat seat;
    struct turn_work work; /* as the watcher last saw it */
    uint64_t launched_ns;

    size_t waiters;
    pthread_cond_t may_start;
    int wake_fd;
    bool is_claiming;
    bool needs_waking; /* the watcher pauses too long for the next launch */
};

static struct turns all_turns[MAX_ORDINALS];
static atomic_bool is_stopped;

static enum turn_company company(const struct turns *turns)
{
    return turns->seat.page ? turn_seat_company(&turns->seat) : TURN_ALONE;
}

bool turns_are_contended(const struct device *device)
{
    return company(&all_turns[device->ordinal]) == TURN_CONTENDED;
}

static bool may_start(const struct turns *turns)
{
    return !turns->seat.page || is_stopped ||
           turn_seat_may_start(&turns->seat, TURN_UNKNOWN_JOB_NS);
}

static void report(struct turns *turns, uint64_t now_ns)
{
    if (company(turns) == TURN_ALONE && !turns->is_claiming)
        return;
    turns->work.waiting_width = turns->waiters ? TURN_WHOLE_DEVICE : 0;
    turns->is_claiming = turns->seat.page && turn_seat_update(&turns->seat, turns->work, now_ns);
}

static void wake_watcher(struct turns *turns)
{
    if (turns->needs_waking)
        eventfd_write(turns->wake_fd, 1);
    turns->needs_waking = false;
}

/* ---- Launching ---- */

/* The watcher may be held up in the driver, so a waiter keeps its claim alive by itself. */
static void await_turn(struct turns *turns)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    turns->waiters++;
    wake_watcher(turns);
    for (;;) {
        const uint64_t now_ns = monotonic_ns();
        report(turns, now_ns);
        if (may_start(turns))
            break;
        const struct timespec until = timespec_from_ns(now_ns + TURN_ABSENCE_NS / 2);
        pthread_cond_clockwait(&turns->may_start, &streams_lock, CLOCK_MONOTONIC, &until);
    }
    turns->waiters--;
    pthread_setcancelstate(cancel_state, NULL);
}

void turns_begin_launch(struct stream *stream)
{
    struct turns *turns = &all_turns[stream->device->ordinal];
    if (!may_start(turns))
        await_turn(turns);
    turns->launched_ns = monotonic_ns();
    stream_begin_launch(stream, turns->launched_ns);
    if (turns->work.running_width == 0) {
        turns->work = (struct turn_work){.running_width = TURN_WHOLE_DEVICE};
        report(turns, turns->launched_ns);
    }
    wake_watcher(turns);
}

/* ---- The watcher ---- */

/* Sets `work`, and returns whether the device is busy. The lock is held, but released meanwhile. */
static bool look(struct turns *turns)
{
    const uint64_t start_ns = monotonic_ns();
    uint64_t oldest_ns = turns->launched_ns;
    bool is_busy = start_ns < turns->launched_ns + JUST_LAUNCHED_NS;
    if (!is_busy) {
        pthread_mutex_unlock(&streams_lock);
        capture_lock_shared();
        is_busy = !is_stopped && streams_have_work(turns->device, &oldest_ns);
        capture_unlock();
        pthread_mutex_lock(&streams_lock);
    }
    turns->work.oldest_job_ns = is_busy ? monotonic_ns() - oldest_ns : 0;
    turns->work.running_width = is_busy || turns->launched_ns >= start_ns ? TURN_WHOLE_DEVICE : 0;
    return is_busy;
}

/* Returns UINT64_MAX for a sleep that only a wake-up ends. */
static uint64_t choose_pause(struct turns *turns, uint64_t now_ns)
{
    const uint64_t quiet_ns = now_ns - turns->launched_ns;
    const bool is_contended = company(turns) == TURN_CONTENDED;
    const bool is_held_back = turns->waiters > 0 && !may_start(turns);
    turns->needs_waking = false;
    if (is_contended && turns->work.running_width > 0)
        return MIN(MAX(quiet_ns / PAUSE_DIVISOR, SHORTEST_PAUSE_NS), LONGEST_SHORT_PAUSE_NS);
    if (is_contended && turns->is_claiming && !is_held_back)
        return SHORTEST_PAUSE_NS;
    const bool is_idle = quiet_ns > IDLE_NS && !turns->is_claiming && turns->waiters == 0 &&
                         (is_stopped || !streams_may_have_work(turns->device));
    turns->needs_waking = is_idle || is_contended;
    return is_idle ? UINT64_MAX : LONG_PAUSE_NS;
}

/* The lock is held, but released meanwhile. */
static void pause_for(struct turns *turns, uint64_t pause_ns)
{
    struct pollfd fds[] = {{.fd = turns->wake_fd, .events = POLLIN},
                           {.fd = turns->seat.page ? turns->seat.socket : -1, .events = POLLIN}};
    const struct timespec timeout = timespec_from_ns(pause_ns);
    eventfd_t count;
    pthread_mutex_unlock(&streams_lock);
    ppoll(fds, LENGTH(fds), pause_ns == UINT64_MAX ? NULL : &timeout, NULL);
    if (fds[0].revents)
        eventfd_read(fds[0].fd, &count);
    pthread_mutex_lock(&streams_lock);
    if (fds[1].revents && turns->seat.page && !turn_socket_take_wakeups(turns->seat.socket))
        turn_seat_close(&turns->seat);
    if (turns->waiters > 0 && may_start(turns))
        pthread_cond_broadcast(&turns->may_start);
}

static void *watch(void *data)
{
    struct turns *turns = data;
    prctl(PR_SET_TIMERSLACK, NS_PER_US);
    driver_relax();
    pthread_mutex_lock(&streams_lock);
    uint64_t looked_ns = monotonic_ns();
    for (;;) {
        const bool is_busy = look(turns);
        const uint64_t now_ns = monotonic_ns();
        if (is_busy && !kernels_are_timed())
            turns->device->page->busy_ns += MIN(now_ns - looked_ns, MOST_BUSY_NS);
        report(turns, now_ns);
        const uint64_t pause_ns = choose_pause(turns, now_ns);
        pause_for(turns, pause_ns);
        looked_ns = pause_ns == UINT64_MAX ? monotonic_ns() : now_ns;
    }
    return NULL;
}

void turns_start(struct device *device)
{
    struct turns *turns = &all_turns[device->ordinal];
    struct failure ignored;
    pthread_t thread;
    pthread_mutex_lock(&streams_lock);
    if (!turns->device && (turns->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0) {
        pthread_cond_init(&turns->may_start, NULL);
        if (thread_start(&thread, "xpud-watcher", watch, turns, &ignored)) {
            pthread_detach(thread);
            turns->device = device;
        } else {
            close_fd(&turns->wake_fd);
        }
    }
    pthread_mutex_unlock(&streams_lock);
}

void turns_take_seat(struct device *device, int page_fd, int socket)
{
    struct turns *turns = &all_turns[device->ordinal];
    struct failure ignored;
    pthread_mutex_lock(&streams_lock);
    turn_seat_close(&turns->seat);
    if (turns->device) {
        turn_seat_open(&turns->seat, page_fd, socket, &ignored);
        eventfd_write(turns->wake_fd, 1);
    } else {
        close(socket);
    }
    pthread_mutex_unlock(&streams_lock);
}

void turns_stop(void)
{
    is_stopped = true;
    if (!capture_any_open() && capture_lock_when_none_open(STOP_PATIENCE_NS))
        capture_unlock();
}
