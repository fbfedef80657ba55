#include "daemon/supervisor/service_manager.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#include "daemon/supervisor/report/health.h"
#include "proto/base/text.h"

#define STATUS_INTERVAL_MS 1000
#define FEEDINGS_PER_TIMEOUT 4

/* Escaped, because each line of a notification is an instruction. */
static void send_status(const char *status)
{
    char line[1024];
    text_escape(line, sizeof line, status);
    sd_notifyf(0, "STATUS=%s", line);
}

static void update_status(struct server *server)
{
    struct health health;
    health_check(server, NULL, &health);
    char status[sizeof server->service.status];
    if (health.problem_count > 0)
        snprintf(status, sizeof status, "Unhealthy: %s", health.problems[0]);
    else
        snprintf(status, sizeof status, "Serving %zu client%s on %zu device%s%s",
                 server->client_count, server->client_count == 1 ? "" : "s", server->device_count,
                 server->device_count == 1 ? "" : "s",
                 server->sandbox ? "" : "; no sandbox, so only its own user and root");
    if (strcmp(status, server->service.status) != 0)
        send_status(status);
    memcpy(server->service.status, status, sizeof status);
}

static void on_tick(uv_timer_t *timer)
{
    struct server *server = timer->data;
    struct service *service = &server->service;
    uint64_t now_ms = uv_now(&server->loop);
    if (service->feeding_interval_ms && now_ms >= service->next_feeding_ms) {
        sd_notify(0, "WATCHDOG=1");
        service->next_feeding_ms = now_ms + service->feeding_interval_ms;
    }
    update_status(server);
}

static void start_ticking(struct service *service)
{
    uint64_t timeout_us;
    uint64_t tick_ms = STATUS_INTERVAL_MS;
    if (sd_watchdog_enabled(false, &timeout_us) > 0) {
        service->feeding_interval_ms = MAX(timeout_us / 1000 / FEEDINGS_PER_TIMEOUT, 1);
        tick_ms = MIN(tick_ms, service->feeding_interval_ms);
    }
    uv_timer_start(&service->timer, on_tick, tick_ms, tick_ms);
}

/* From readiness until stopping, and only under a manager. */
static bool is_serving(const struct server *server)
{
    return uv_is_active((const uv_handle_t *)&server->service.timer);
}

static void send_ready(struct server *server)
{
    update_status(server);
    sd_notify(0, "READY=1");
}

void service_report_ready(struct server *server)
{
    if (server->stopping || !getenv("NOTIFY_SOCKET"))
        return;
    start_ticking(&server->service);
    send_ready(server);
}

void service_report_reloading(struct server *server)
{
    if (is_serving(server))
        sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, monotonic_ns() / 1000);
}

void service_report_reloaded(struct server *server)
{
    if (is_serving(server))
        send_ready(server);
}

void service_report_stopping(struct server *server)
{
    uv_timer_stop(&server->service.timer);
    sd_notify(0, "STOPPING=1\nSTATUS=Waiting for submitted jobs");
}

void service_report_failed_start(const char *cause)
{
    char status[256];
    snprintf(status, sizeof status, "Cannot start: %s", cause);
    send_status(status);
}
