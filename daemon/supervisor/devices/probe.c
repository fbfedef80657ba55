#include "daemon/supervisor/devices/probe.h"

#include <stdlib.h>

#include "daemon/log/log.h"
#include "daemon/supervisor/devices/monitor.h"
#include "daemon/supervisor/process/child.h"

/* A machine with eight GPUs and no persistence daemon takes about ten seconds. */
#define PROBE_TIMEOUT_MS 30000

struct probe {
    struct probe_set *set;
    const struct driver *driver;
    struct child *child;
    struct channel *channel; /* NULL once the probe has answered */
    uv_timer_t deadline;
    struct list devices;
    size_t device_count;
    struct failure failure; /* its code is OK unless something went wrong */
};

static void on_timer_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void drop_devices(struct probe *probe)
{
    while (!list_is_empty(&probe->devices))
        device_free(CONTAINER_OF(list_shift(&probe->devices), struct device, link));
}

static void probe_free(struct probe *probe)
{
    if (!probe)
        return;
    child_abandon(probe->child);
    channel_free(probe->channel);
    drop_devices(probe);
    uv_close((uv_handle_t *)&probe->deadline, on_timer_closed);
}

void probe_cancel_all(struct probe_set *set)
{
    for (size_t i = 0; i < DRIVER_COUNT; i++) {
        probe_free(set->probes[i]);
        set->probes[i] = NULL;
    }
}

static void report_missing_devices(const struct probe *probe)
{
    struct device_table *table = probe->set->devices;
    const char *name = probe->driver->name;
    Xpud__Code code = probe->failure.code;
    log_about(code == XPUD__CODE__NO_DEVICE ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING,
              (struct log_subject){0}, "%s from the %s driver: %s",
              list_is_empty(&probe->devices) ? "no device" : "not every device", name,
              probe->failure.message);
    char *sentence;
    if (asprintf(&sentence, "%s: %s", name, probe->failure.message) < 0)
        return;
    table->missing_drivers[table->missing_driver_count++] = sentence;
    if (code == XPUD__CODE__SYSTEM)
        table->broken_drivers[table->broken_driver_count++] = sentence;
}

static void adopt_devices(struct probe *probe)
{
    struct device_table *table = probe->set->devices;
    if (probe->failure.code != XPUD__CODE__OK)
        report_missing_devices(probe);
    while (!list_is_empty(&probe->devices)) {
        struct device *device = CONTAINER_OF(list_shift(&probe->devices), struct device, link);
        device->description.index = (uint32_t)table->count;
        table->all[table->count++] = device;
        log_about(LOG_LEVEL_INFO, (struct log_subject){.device = &device->description.index},
                  "device %u: %s (%s, %s)", device->description.index,
                  device->description.properties->name, device->driver->backend,
                  text_bytes(device->description.properties->global_mem_size).text);
    }
}

/* Devices are numbered in the drivers' order, not in the order of their answers. */
static void finish(struct probe *probe)
{
    struct probe_set *set = probe->set;
    uv_timer_stop(&probe->deadline);
    channel_free(probe->channel);
    probe->channel = NULL;
    for (size_t i = 0; i < DRIVER_COUNT; i++) {
        if (set->probes[i] && set->probes[i]->channel)
            return;
    }
    for (size_t i = 0; i < DRIVER_COUNT; i++) {
        if (set->probes[i])
            adopt_devices(set->probes[i]);
    }
    probe_cancel_all(set);
    set->done(set->owner);
}

static void on_message(void *owner, void *message, UNUSED struct fd_list *fds)
{
    struct probe *probe = owner;
    Xpud__Probe *answer = message;
    if (answer->failure)
        failure_from_message(&probe->failure, answer->failure);
    if (answer->failure || probe->device_count == MAX_DEVICES / DRIVER_COUNT) {
        message_free(answer);
        return;
    }
    struct device *device = device_new(probe->driver, answer, &probe->failure);
    if (device) {
        list_append(&probe->devices, &device->link);
        probe->device_count++;
    }
}

static void on_closed(void *owner, const struct failure *why)
{
    struct probe *probe = owner;
    if (why)
        probe->failure = *why;
}

static void on_exited(void *owner, const struct child_exit *exit)
{
    struct probe *probe = owner;
    probe->child = NULL;
    channel_receive_pending(probe->channel);
    if (!exit->success && probe->failure.code == XPUD__CODE__OK)
        fail(&probe->failure, SYSTEM, "the process that asked it %s", exit->text);
    if (!exit->success)
        drop_devices(probe);
    finish(probe);
}

/* A process stuck in a driver may not die even when killed, so this does not wait for that. */
static void on_deadline(uv_timer_t *timer)
{
    struct probe *probe = timer->data;
    fail(&probe->failure, SYSTEM, "it did not answer within %d s", PROBE_TIMEOUT_MS / 1000);
    drop_devices(probe);
    child_abandon(probe->child);
    probe->child = NULL;
    finish(probe);
}

static bool probe_start(struct probe *probe, struct failure *failure)
{
    static const struct channel_ops ops = {
        .format = {.type = &xpud__probe__descriptor},
        .received = on_message,
        .closed = on_closed,
    };
    uv_loop_t *loop = &probe->set->services->loop;
    list_init(&probe->devices);
    uv_timer_init(loop, &probe->deadline);
    probe->deadline.data = probe;
    uv_update_time(loop);
    uv_timer_start(&probe->deadline, on_deadline, PROBE_TIMEOUT_MS, 0);

    const struct child_spec spec = {
        .program = MONITOR_PROGRAM,
        .args = (const char *[]){probe->driver->name, probe->set->devices->driver_cache, NULL},
        .needs_perfmon = true,
        .exited = on_exited,
        .owner = probe,
    };
    probe->child = child_spawn_connected(loop, &spec, &ops, &probe->channel, failure);
    return probe->child != NULL;
}

bool probe_start_all(struct probe_set *set, const bool use_driver[DRIVER_COUNT],
                     struct failure *failure)
{
    struct device_table *table = set->devices;
    snprintf(table->driver_cache, sizeof table->driver_cache, "%s/cache/monitor",
             set->services->state_dir);
    struct failure no_cache;
    if (!file_make_folders(table->driver_cache, &no_cache))
        log_warning("the drivers start without a cache: %s", no_cache.message);
    for (size_t i = 0; i < DRIVER_COUNT; i++) {
        if (!use_driver[i])
            continue;
        struct probe *probe = malloc(sizeof *probe);
        if (!probe)
            return fail_no_memory(failure);
        *probe = (struct probe){.set = set, .driver = &drivers[i]};
        set->probes[i] = probe;
        if (!probe_start(probe, failure))
            return false;
    }
    return true;
}
