#include "daemon/supervisor/recovery/worker_exit.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/supervisor/recovery/device_check.h"
#include "daemon/supervisor/tenants/share.h"
#include "daemon/supervisor/workers/worker_table.h"

/* Restarts after the first few wait longer and longer, until a process has lived for a while. */
#define FREE_RESTARTS 3
#define MAX_RESTART_BACKOFF_MS 200
#define MAX_START_BACKOFF_MS 10000
#define HEALTHY_SPELL_MS 10000

static bool has_run_well(const struct worker *worker)
{
    return worker->started &&
           uv_now(&worker->services->loop) - worker->started_ms > HEALTHY_SPELL_MS;
}

bool worker_would_back_off(const struct worker *worker)
{
    return worker->recent_deaths >= FREE_RESTARTS && !has_run_well(worker);
}

static void back_off(struct worker *worker, unsigned free_attempts, uint64_t longest_ms)
{
    uint64_t now_ms = uv_now(&worker->services->loop);
    if (has_run_well(worker))
        worker->recent_deaths = 0;
    if (worker->recent_deaths++ < free_attempts)
        return;
    unsigned doublings = MIN(worker->recent_deaths - 1 - free_attempts, 16);
    uint64_t delay_ms = MIN((uint64_t)FIRST_BACKOFF_MS << doublings, longest_ms);
    worker->next_start_ms = now_ms + delay_ms;
    log_about(LOG_LEVEL_INFO, worker_subject(worker, NULL),
              "tenant %s: the next worker waits %" PRIu64 " ms", worker->tenant->name, delay_ms);
}

void worker_note_failed_start(struct worker *worker, const char *cause)
{
    fail(&worker->loss, NO_DEVICE, "device %u cannot be started: %s",
         worker->device->description.index, cause);
    log_about(LOG_LEVEL_ERROR, worker_subject(worker, &worker->loss), "%s", worker->loss.message);
    device_check_note_failed_start(worker, worker->loss.message);
    device_check_begin(worker);
    worker_table_start_checks(worker->table);
    back_off(worker, 0, MAX_START_BACKOFF_MS);
}

void worker_note_failed_early_start(const struct worker *worker, const char *cause)
{
    log_about(LOG_LEVEL_INFO, worker_subject(worker, NULL),
              "tenant %s: the next worker could not start beside the last: %s",
              worker->tenant->name, cause);
}

/* The device is in good order, and the next attempt may find it free. */
static void note_device_held(struct worker *worker, const char *cause)
{
    worker->device->description.exclusive = true;
    worker->checks_device = false;
    fail(&worker->loss, NO_DEVICE, "device %u cannot be started: %s",
         worker->device->description.index, cause);
    log_about(LOG_LEVEL_WARNING, worker_subject(worker, &worker->loss), "%s", worker->loss.message);
}

static void note_fault(struct worker *worker, const char *cause)
{
    uint32_t device = worker->device->description.index;
    struct share *share = worker->share;
    fail(&worker->loss, DEVICE_FAULT, "the worker on device %u was lost: %s", device, cause);
    log_about(LOG_LEVEL_WARNING, worker_subject(worker, &worker->loss), "tenant %s: %s",
              worker->tenant->name, worker->loss.message);
    free(share->last_fault);
    if (asprintf(&share->last_fault, "tenant %s: %.400s", worker->tenant->name,
                 worker->loss.message) < 0)
        share->last_fault = NULL;
    else
        text_repair_utf8(share->last_fault);
    share->last_fault_ms = uv_now(&worker->services->loop);
    share->meter->values[METER_RESTARTS]++;
    worker->restart_count++;
    back_off(worker, FREE_RESTARTS, MAX_RESTART_BACKOFF_MS);
}

enum loss_cause worker_explain_exit(struct worker *worker, const struct child_exit *exit)
{
    uint32_t device = worker->device->description.index;
    bool killed_from_outside =
        exit->signal == SIGKILL && worker->exit_reason.code == XPUD__CODE__OK;
    if (worker->exit_reason.code == XPUD__CODE__OK)
        fail(&worker->exit_reason, DEVICE_FAULT, "its process %s%s", exit->text,
             exit->signal == SIGSEGV ? ", as when a kernel goes out of bounds" : "");
    const char *cause = worker->exit_reason.message;

    if (worker->services->stopping) {
        fail(&worker->loss, SHUTTING_DOWN, "the daemon shut down before the job ended");
        if (!exit->success && exit->signal != SIGKILL)
            log_about(LOG_LEVEL_WARNING, worker_subject(worker, &worker->exit_reason),
                      "the worker of %s on device %u did not finish: %s", worker->tenant->name,
                      device, cause);
    } else if (worker->exit_expected) {
        fail(&worker->loss, DEVICE_FAULT, "the worker on device %u was idle, and stopped", device);
    } else if (!worker->started && worker->launched_early && !worker->exit_is_hang) {
        worker_note_failed_early_start(worker, cause);
        return LOSS_UNKNOWN;
    } else if (!worker->started && worker->exit_reason.code == XPUD__CODE__NOT_AVAILABLE) {
        note_device_held(worker, cause);
    } else if (!worker->started && !killed_from_outside) {
        worker_note_failed_start(worker, cause);
    } else {
        note_fault(worker, cause);
        if (!worker->started && ++worker->early_deaths >= FATAL_ATTEMPTS)
            device_check_note_failed_start(worker, worker->loss.message);
        if (!worker->started || !killed_from_outside)
            device_check_begin(worker);
        if (worker->exit_reason.code == XPUD__CODE__JOB_TIMEOUT)
            return LOSS_RUNAWAY;
        bool is_fault = worker->exit_reason.code == XPUD__CODE__DEVICE_FAULT &&
                        !killed_from_outside && !worker->exit_is_hang;
        return is_fault ? LOSS_FAULT : LOSS_UNKNOWN;
    }
    return LOSS_FINAL;
}
