#include "daemon/supervisor/service_manager.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#include "daemon/supervisor/base/services.h"
#include "daemon/supervisor/report/health.h"
#include "proto/base/text.h"

#define STATUS_INTERVAL_MS 1000
#define FEEDINGS_PER_TIMEOUT 4

void service_manager_init(struct service_manager *manager, struct model *model)
{
    *manager = (struct service_manager){.model = model};
    uv_timer_init(&model->services.loop, &manager->timer);
    manager->timer.data = manager;
}

void service_manager_stop(struct service_manager *manager)
{
    loop_handle_close(&manager->timer);
}

/* Sends the status in escaped form, because each line of a notification is an instruction. */
static void send_status(const char *status)
{
    char line[1024];
    text_escape(line, sizeof line, status);
    sd_notifyf(0, "STATUS=%s", line);
}

static void update_status(struct service_manager *manager)
{
    struct model *model = manager->model;
    struct health health;
    health_check(model, NULL, &health);
    char status[sizeof manager->status];
    if (health.problem_count > 0)
        snprintf(status, sizeof status, "Unhealthy: %s", health.problems[0]);
    else
        snprintf(status, sizeof status, "Serving %zu client%s on %zu device%s%s",
                 model->clients.count, model->clients.count == 1 ? "" : "s", model->devices.count,
                 model->devices.count == 1 ? "" : "s",
                 model->services.sandbox ? "" : "; no sandbox, so only its own user and root");
    if (strcmp(status, manager->status) != 0)
        send_status(status);
    memcpy(manager->status, status, sizeof status);
}

static void on_tick(uv_timer_t *timer)
{
    struct service_manager *manager = timer->data;
    uint64_t now_ms = uv_now(&manager->model->services.loop);
    if (manager->keep_alive_interval_ms && now_ms >= manager->next_keep_alive_ms) {
        sd_notify(0, "WATCHDOG=1");
        manager->next_keep_alive_ms = now_ms + manager->keep_alive_interval_ms;
    }
    update_status(manager);
}

static void start_ticking(struct service_manager *manager)
{
    uint64_t timeout_us;
    uint64_t tick_ms = STATUS_INTERVAL_MS;
    if (sd_watchdog_enabled(false, &timeout_us) > 0) {
        manager->keep_alive_interval_ms = MAX(timeout_us / 1000 / FEEDINGS_PER_TIMEOUT, 1);
        tick_ms = MIN(tick_ms, manager->keep_alive_interval_ms);
    }
    uv_timer_start(&manager->timer, on_tick, tick_ms, tick_ms);
}

/* Whether the daemon runs under a manager, has become ready and is not yet stopping. */
static bool is_serving(const struct service_manager *manager)
{
    return uv_is_active((const uv_handle_t *)&manager->timer);
}

static void send_ready(struct service_manager *manager)
{
    update_status(manager);
    sd_notify(0, "READY=1");
}

void service_report_ready(struct service_manager *manager)
{
    if (manager->model->services.stopping || !getenv("NOTIFY_SOCKET"))
        return;
    start_ticking(manager);
    send_ready(manager);
}

void service_report_reloading(struct service_manager *manager)
{
    if (is_serving(manager))
        sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, monotonic_ns() / 1000);
}

void service_report_reloaded(struct service_manager *manager)
{
    if (is_serving(manager))
        send_ready(manager);
}

void service_report_stopping(struct service_manager *manager)
{
    uv_timer_stop(&manager->timer);
    sd_notify(0, "STOPPING=1\nSTATUS=Waiting for submitted jobs");
}

void service_report_failed_start(const char *cause)
{
    char status[256];
    snprintf(status, sizeof status, "Cannot start: %s", cause);
    send_status(status);
}
