/*
 * What the daemon tells its service manager: its state, a line of status, and that it is alive. The
 * last comes from a timer on the loop, so it stops when the loop does. A sick device does not stop
 * it, because a restart would cost every tenant its memory and cure nothing.
 *
 * With no manager, none of this does anything.
 */
#pragma once

#include <stdint.h>
#include <uv.h>

struct server;

struct service {
    uv_timer_t timer;
    uint64_t feeding_interval_ms; /* 0 if the manager has no watchdog */
    uint64_t next_feeding_ms;
    char status[256]; /* as last sent */
};

void service_report_ready(struct server *server);

/* These say nothing during start-up, whose end the manager would take them for. */
void service_report_reloading(struct server *server);
void service_report_reloaded(struct server *server);

void service_report_stopping(struct server *server);
void service_report_failed_start(const char *cause);
