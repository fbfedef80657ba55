/*
 * What the daemon tells its service manager: its state, a line of status, and that it is alive. The
 * last comes from a timer on the loop, so it stops when the loop does. A sick device does not stop
 * it, because a restart would cost every tenant its memory and cure nothing.
 *
 * With no manager, none of this does anything.
 */
#pragma once

#include "daemon/supervisor/model/model.h"

struct service_manager {
    struct model *model;
    uv_timer_t timer;
    uint64_t feeding_interval_ms; /* between signs of life; 0 if the manager has no watchdog */
    uint64_t next_feeding_ms;
    char status[256]; /* as last sent */
};

void service_manager_init(struct service_manager *manager, struct model *model);

/* Closes the timer, so that the loop can end. */
void service_manager_stop(struct service_manager *manager);

void service_report_ready(struct service_manager *manager);

/* Both say nothing during start-up, because the manager would take them for its end. */
void service_report_reloading(struct service_manager *manager);
void service_report_reloaded(struct service_manager *manager);

void service_report_stopping(struct service_manager *manager);
void service_report_failed_start(const char *cause);
