#include "daemon/supervisor/recovery/device_check.h"

static bool device_runs_work(const struct worker_table *table, const struct device *device)
{
    list_for_each (worker, &table->all, struct worker, link) {
        if (worker->device == device && worker->channel && worker->started)
            return true;
    }
    return false;
}

void device_check_note_hang(struct worker *worker)
{
    worker->hung = true;
    worker->share->hang_ms[1] = worker->share->hang_ms[0];
    worker->share->hang_ms[0] = uv_now(&worker->services->loop);
}

void device_check_begin(struct worker *worker)
{
    list_for_each (other, &worker->table->all, struct worker, link) {
        if (other->device == worker->device && other->checks_device)
            return;
    }
    worker->checks_device = true;
}

void device_check_end(struct worker_table *table, struct device *device)
{
    list_for_each (worker, &table->all, struct worker, link) {
        if (worker->device == device)
            worker->checks_device = worker->hung = false;
    }
    device_set_problem(device, NULL);
}

bool device_check_follows_hang(const struct worker_table *table, const struct device *device)
{
    list_for_each (worker, &table->all, struct worker, link) {
        if (worker->device == device && worker->hung)
            return true;
    }
    return false;
}

bool device_check_needs_start(struct worker *worker)
{
    if (!worker->checks_device || worker->child)
        return false;
    worker->checks_device = worker->device->problem[0] ||
                            device_check_follows_hang(worker->table, worker->device) ||
                            !device_runs_work(worker->table, worker->device);
    return worker->checks_device;
}

/* An idle worker answers pings whatever state the driver is in, so it does not outweigh a hang. */
void device_check_note_failed_start(struct worker *worker, const char *problem)
{
    if (worker->hung || !device_runs_work(worker->table, worker->device))
        device_set_problem(worker->device, problem);
}
