#include "daemon/supervisor/devices/monitor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "daemon/log/log.h"
#include "daemon/supervisor/process/child.h"

#define SAMPLE_INTERVAL_MS 1000
#define SAMPLE_TIMEOUT_MS 4000
#define FIRST_SAMPLE_TIMEOUT_MS 60000 /* includes the driver's start */

/* Some drivers spin while their firmware answers. With no client, costly samples are spaced out. */
#define IDLE_PAUSE_PER_COST 500
#define MAX_IDLE_PAUSE_NS (10 * NS_PER_S)

#define FIRST_RESTART_MS 500
#define MAX_RESTART_MS 300000
#define SAMPLES_THAT_FORGIVE 60

#define SAMPLE_LIMIT_BYTES (16U << 20)

struct monitor {
    struct monitor_set *set;
    const struct driver *driver;
    struct device **devices; /* a part of the server's */
    size_t device_count;
    uv_timer_t timer; /* until the next request, its deadline, or the next start */

    struct child *child;
    struct channel *channel; /* NULL once the child has been given up */
    int last_pid;
    uint64_t asked;
    uint64_t answered;
    uint64_t idle_due_ns;
    Xpud__Sample *sample; /* the last one, which the devices point into; or NULL */

    uint64_t restart_ms;
    char problem[512]; /* as last logged; empty while readings arrive */
};

static void on_restart(uv_timer_t *timer);

static void forget_sample(struct monitor *monitor)
{
    for (size_t i = 0; i < monitor->device_count; i++) {
        monitor->devices[i]->readings = (struct readings){0};
        monitor->devices[i]->sample = NULL;
    }
    message_free(monitor->sample);
    monitor->sample = NULL;
}

/* A driver that has no sensors fails in the same words at every start, and is logged once. */
static void give_up(struct monitor *monitor, const char *why)
{
    if (strncmp(monitor->problem, why, sizeof monitor->problem - 1) != 0)
        log_warning("no readings from the %s driver: %s", monitor->driver->name, why);
    snprintf(monitor->problem, sizeof monitor->problem, "%s", why);
    forget_sample(monitor);
    uv_timer_stop(&monitor->timer);
    channel_free(monitor->channel);
    monitor->channel = NULL;
    if (monitor->child)
        child_kill(monitor->child);
}

static void restart_later(struct monitor *monitor)
{
    uv_timer_start(&monitor->timer, on_restart, monitor->restart_ms, 0);
    monitor->restart_ms = MIN(2 * monitor->restart_ms, MAX_RESTART_MS);
}

static void on_deadline(uv_timer_t *timer)
{
    struct monitor *monitor = timer->data;
    /* After the whole daemon was stopped or starved, timers run before sockets are read. */
    channel_receive_pending(monitor->channel);
    if (monitor->channel && monitor->answered != monitor->asked)
        give_up(monitor, "its monitor did not answer in time");
}

static void ask(struct monitor *monitor, uint64_t timeout_ms)
{
    Xpud__TakeSample request = XPUD__TAKE_SAMPLE__INIT;
    request.number = ++monitor->asked;
    channel_send(monitor->channel, &request.base, NULL, 0);
    uv_timer_start(&monitor->timer, on_deadline, timeout_ms, 0);
}

static void on_interval(uv_timer_t *timer)
{
    struct monitor *monitor = timer->data;
    if (*monitor->set->client_count > 0 || monotonic_ns() >= monitor->idle_due_ns)
        ask(monitor, SAMPLE_TIMEOUT_MS);
}

/* Takes over `sample`. */
static void keep_sample(struct monitor *monitor, Xpud__Sample *sample)
{
    forget_sample(monitor);
    monitor->sample = sample;
    for (size_t i = 0; i < monitor->device_count; i++) {
        readings_from_messages(&monitor->devices[i]->readings, sample->devices[i]->readings,
                               sample->devices[i]->n_readings);
        monitor->devices[i]->sample = sample->devices[i];
        monitor->devices[i]->sampled_ns = monotonic_ns();
    }
    if (monitor->problem[0])
        log_info("the %s driver gives readings again", monitor->driver->name);
    monitor->problem[0] = '\0';
    if (++monitor->answered >= SAMPLES_THAT_FORGIVE)
        monitor->restart_ms = FIRST_RESTART_MS;

    /* A driver's first answers include its own preparations. */
    uint64_t cost_ns = monitor->answered > 1 ? sample->cpu_ns : 0;
    cost_ns = MIN(cost_ns, MAX_IDLE_PAUSE_NS / IDLE_PAUSE_PER_COST);
    monitor->idle_due_ns = monotonic_ns() + cost_ns * IDLE_PAUSE_PER_COST;
    uv_timer_start(&monitor->timer, on_interval, SAMPLE_INTERVAL_MS, SAMPLE_INTERVAL_MS);
}

static void on_message(void *owner, void *message, UNUSED struct fd_list *fds)
{
    struct monitor *monitor = owner;
    Xpud__Sample *sample = message;
    if (!sample->failure && monitor->answered != monitor->asked &&
        sample->number == monitor->asked && sample->n_devices == monitor->device_count) {
        keep_sample(monitor, sample);
        return;
    }
    give_up(monitor, sample->failure ? sample->failure->message
                                     : "its monitor sent a sample that was not asked for");
    message_free(message);
}

/* If the monitor only closed its socket, its exit will say why, or else the deadline comes. */
static void on_closed(void *owner, const struct failure *why)
{
    if (why)
        give_up(owner, why->message);
}

static void on_exited(void *owner, const struct child_exit *exit)
{
    struct monitor *monitor = owner;
    monitor->child = NULL;
    if (monitor->channel)
        channel_receive_pending(monitor->channel);
    if (monitor->channel) {
        char why[sizeof exit->text + 16];
        snprintf(why, sizeof why, "its monitor %s", exit->text);
        give_up(monitor, why);
    }
    restart_later(monitor);
}

static void monitor_start(struct monitor *monitor)
{
    static const struct channel_ops ops = {
        .format = {.type = &xpud__sample__descriptor, .spill_limit = SAMPLE_LIMIT_BYTES},
        .received = on_message,
        .closed = on_closed,
    };
    const char *args[2 + MAX_DEVICES + 1] = {monitor->driver->name,
                                             monitor->set->devices->driver_cache};
    for (size_t i = 0; i < monitor->device_count; i++)
        args[2 + i] = monitor->devices[i]->uuid_text.text;
    const struct child_spec spec = {.program = MONITOR_PROGRAM,
                                    .args = args,
                                    .needs_perfmon = true,
                                    .exited = on_exited,
                                    .owner = monitor};

    struct failure failure;
    monitor->child = child_spawn_connected(&monitor->set->services->loop, &spec, &ops,
                                           &monitor->channel, &failure);
    if (!monitor->child) {
        give_up(monitor, failure.message);
        restart_later(monitor);
        return;
    }
    monitor->last_pid = child_pid(monitor->child);
    monitor->asked = 0;
    monitor->answered = 0;
    ask(monitor, FIRST_SAMPLE_TIMEOUT_MS);
}

/* No monitor starts while the last is stuck in the kernel, since more would only pile up. */
static void on_restart(uv_timer_t *timer)
{
    struct monitor *monitor = timer->data;
    siginfo_t info;
    if (monitor->last_pid &&
        waitid(P_PID, (id_t)monitor->last_pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0)
        restart_later(monitor);
    else
        monitor_start(monitor);
}

static struct monitor *monitor_new(struct monitor_set *set, struct device **devices, size_t count)
{
    struct monitor *monitor = malloc(sizeof *monitor);
    if (!monitor)
        return NULL;
    *monitor = (struct monitor){.set = set,
                                .driver = devices[0]->driver,
                                .devices = devices,
                                .device_count = count,
                                .restart_ms = FIRST_RESTART_MS};
    uv_timer_init(&set->services->loop, &monitor->timer);
    monitor->timer.data = monitor;
    return monitor;
}

/* Devices are numbered in the drivers' order, so each driver's are neighbours. */
void monitor_start_all(struct monitor_set *set)
{
    size_t end = 0;
    for (size_t i = 0; i < DRIVER_COUNT; i++) {
        size_t first = end;
        while (end < set->devices->count && set->devices->all[end]->driver == &drivers[i])
            end++;
        if (end == first)
            continue;
        set->monitors[i] = monitor_new(set, &set->devices->all[first], end - first);
        if (set->monitors[i])
            monitor_start(set->monitors[i]);
        else
            log_warning("no readings from the %s driver: out of host memory", drivers[i].name);
    }
}

static void on_timer_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void monitor_stop_all(struct monitor_set *set)
{
    for (size_t i = 0; i < DRIVER_COUNT; i++) {
        struct monitor *monitor = set->monitors[i];
        if (!monitor)
            continue;
        /* A monitor has nothing to save, so it is killed at once. */
        if (monitor->child)
            child_kill(monitor->child);
        child_abandon(monitor->child);
        channel_free(monitor->channel);
        forget_sample(monitor);
        uv_close((uv_handle_t *)&monitor->timer, on_timer_closed);
        set->monitors[i] = NULL;
    }
}
