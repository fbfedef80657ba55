/*
 * Tells the service manager the daemon's state, a line of status, and that the daemon is alive. The
 * watchdog's keep-alive comes from a timer on the loop, so it stops when the loop does. A failed
 * device does not stop it, because a restart would cost every tenant its memory and cure nothing.
 *
 * With no service manager, these functions do nothing.
 */
#pragma once

#include "daemon/supervisor/model/model.h"

struct service_manager {
    struct model *model;
    uv_timer_t timer;
    uint64_t keep_alive_interval_ms; /* between keep-alives; 0 if the manager has no watchdog */
    uint64_t next_keep_alive_ms;
    char status[256]; /* as last sent */
};

void service_manager_init(struct service_manager *manager, struct model *model);

/* Closes the timer, so that the loop can end. */
void service_manager_stop(struct service_manager *manager);

void service_report_ready(struct service_manager *manager);

/* These two send nothing during start-up, because the manager would take start-up to have ended. */
void service_report_reloading(struct service_manager *manager);
void service_report_reloaded(struct service_manager *manager);

void service_report_stopping(struct service_manager *manager);
void service_report_failed_start(const char *cause);
