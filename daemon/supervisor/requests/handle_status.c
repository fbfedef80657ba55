#include "daemon/supervisor/requests/handle_status.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/model/model.h"
#include "daemon/supervisor/process/child.h"
#include "daemon/supervisor/report/device_view.h"
#include "daemon/supervisor/report/health.h"
#include "daemon/supervisor/report/meters.h"
#include "daemon/supervisor/report/other_processes.h"
#include "daemon/supervisor/report/running_jobs.h"
#include "daemon/supervisor/report/viewer.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker.h"

struct client_row {
    Xpud__ClientStatus message;
    Xpud__Usage usage;
    uint32_t worker_pids[LIMIT_CLIENT_CONTEXTS];
    uint32_t devices[LIMIT_CLIENT_CONTEXTS];
};

struct tenant_row {
    Xpud__TenantStatus message;
    Xpud__Usage usage;
};

static uint32_t pid_of(const struct worker *worker)
{
    return worker->channel ? (uint32_t)child_pid(worker->child) : 0;
}

static void describe_client(struct client *client, struct client_row *whole)
{
    Xpud__ClientStatus *row = &whole->message;
    xpud__client_status__init(row);
    row->worker_pids = whole->worker_pids;
    row->devices = whole->devices;
    whole->usage = usage_to_message(&client->usage);
    row->usage = &whole->usage;
    row->connected_ns = client->connected_ns;
    row->id = client->id;
    row->pid = (uint32_t)client->peer.pid;
    row->program = client->program;
    row->last_kernel = client->last_kernel;
    if (client->usage.load.longest_kernel)
        row->running_kernel = (char *)client->usage.load.longest_kernel;
    row->tenant = client->tenant->name;
    for (size_t i = 0; i < client->contexts.count; i++) {
        const struct context *context = client->contexts.entries[i].value;
        row->memory_bytes += context->slab_bytes;
        row->worker_pids[row->n_worker_pids++] = pid_of(context->worker);
        row->devices[row->n_devices++] = context->origin.device;
    }
    for (size_t i = 0; i < client->programs.count; i++) {
        const struct program *program = client->programs.entries[i].value;
        row->memory_bytes += program->memory.charged_bytes;
        if (program->memory.contexts == 0 || row->n_devices == LIMIT_CLIENT_CONTEXTS)
            continue;
        row->worker_pids[row->n_worker_pids++] = 0;
        row->devices[row->n_devices++] = program->device->description.index;
    }
}

static void describe_worker(const struct worker *worker, Xpud__WorkerStatus *row)
{
    xpud__worker_status__init(row);
    row->device = worker->device->description.index;
    row->tenant = worker->tenant->name;
    row->pid = pid_of(worker);
    row->contexts = (uint32_t)worker->contexts.count;
    row->memory_bytes = slab_total(worker, XPUD__MEMORY_KIND__MEMORY_UNKNOWN, true);
    row->pooled_bytes = slab_total(worker, XPUD__MEMORY_KIND__MEMORY_UNKNOWN, false);
    row->jobs = worker->job_count;
    row->restarts = worker->restart_count;
}

static bool is_held_by_cap(const struct tenant *tenant, size_t device)
{
    struct arbiter_tenant *turns = tenant->shares[device].turns;
    return turns && arbiter_is_held_by_cap(turns);
}

static void describe_tenant(struct tenant *tenant, const struct meter *meter,
                            struct tenant_row *whole)
{
    const uint64_t *values = meter->values;
    Xpud__TenantStatus *row = &whole->message;
    xpud__tenant_status__init(row);
    row->tenant = tenant->name;
    row->device = meter->device;
    row->contexts = (uint32_t)values[METER_CONTEXTS];
    row->memory_bytes =
        values[METER_HOST_BYTES] + values[METER_DEVICE_BYTES] + values[METER_SHARED_BYTES];
    row->memory_limit_bytes = values[METER_LIMIT_BYTES];
    row->restarts = values[METER_RESTARTS];
    row->weight = (uint32_t)tenant->limits->turns.weight;
    row->competed_ns = values[METER_COMPETED_NS];
    row->wanted_ns = values[METER_WANTED_NS];
    row->got_ns = values[METER_GOT_NS];
    row->held_by_cap = is_held_by_cap(tenant, meter->device);
    row->moved_bytes = values[METER_MOVED_BYTES];
    row->suspended = values[METER_SUSPENDED] != 0;
    row->awaits_memory = values[METER_AWAITS_MEMORY] != 0;
    struct failure *problem = &tenant->shares[meter->device].residence->problem;
    if (problem->code != XPUD__CODE__OK && row->moved_bytes > 0) {
        text_repair_utf8(problem->message);
        row->move_problem = problem->message;
    }
    whole->usage = usage_to_message(&meter->usage);
    row->usage = &whole->usage;
}

static Xpud__HistoryStatus describe_history(struct store_stats *stats)
{
    Xpud__HistoryStatus history = XPUD__HISTORY_STATUS__INIT;
    history.problem = stats->problem;
    history.rows_written = stats->rows_written;
    history.rows_dropped = stats->rows_dropped;
    history.size_bytes = stats->size_bytes;
    history.limit_bytes = stats->limit_bytes;
    return history;
}

static size_t count_meters(const struct model *model)
{
    size_t count = 0;
    list_for_each (tenant, &model->tenants.all, struct tenant, link) {
        for (size_t i = 0; i < model->devices.count; i++)
            count += tenant->shares[i].meter != NULL;
    }
    return count;
}

static void fill_rows(struct model *model, const struct client *asker, Xpud__Status *status)
{
    list_for_each (client, &model->clients.all, struct client, link) {
        if (client != asker && client->greeted && client_may_see(asker, client->tenant))
            describe_client(client, CONTAINER_OF(status->clients[status->n_clients++],
                                                 struct client_row, message));
    }
    list_for_each (worker, &model->workers.all, struct worker, link) {
        bool ending = worker->role != WORKER_OPEN && worker->contexts.count == 0 &&
                      list_is_empty(&worker->slabs);
        if (client_may_see(asker, worker->tenant) && !ending)
            describe_worker(worker, status->workers[status->n_workers++]);
    }
    list_for_each (tenant, &model->tenants.all, struct tenant, link) {
        for (size_t i = 0; i < model->devices.count; i++) {
            if (tenant->shares[i].meter && client_may_see(asker, tenant))
                describe_tenant(
                    tenant, tenant->shares[i].meter,
                    CONTAINER_OF(status->tenants[status->n_tenants++], struct tenant_row, message));
        }
    }
}

static void send_status(struct request *request, Xpud__Status *status)
{
    const struct client *asker = request->client;
    struct model *model = request->model;
    fill_rows(model, asker, status);

    struct health health;
    Xpud__Device *devices[MAX_DEVICES];
    uint32_t unidentified[MAX_DEVICES];
    struct viewer viewer = viewer_of_client(asker);
    health_check(model, &viewer, &health);
    device_describe_all(model, asker, devices);
    Xpud__HistoryStatus history = describe_history(&health.history);
    status->history = &history;
    status->version = RELEASE_VERSION;
    status->own_tenant = asker->tenant->name;
    status->healthy = health.problem_count == 0;
    status->n_problems = health.problem_count;
    status->problems = health.problems;
    status->n_recent_faults = health.fault_count;
    status->recent_faults = health.faults;
    status->no_sandbox = model->services.no_sandbox;
    status->pid = (uint32_t)getpid();
    status->uptime_ns = monotonic_ns() - model->services.started_ns;
    status->n_devices = model->devices.count;
    status->devices = devices;
    status->n_missing_drivers = model->devices.missing_driver_count;
    status->missing_drivers = model->devices.missing_drivers;
    status->n_broken_drivers = model->devices.broken_driver_count;
    status->broken_drivers = model->devices.broken_drivers;
    status->n_other_processes = other_processes_describe(model, &viewer, status->other_processes);
    status->n_devices_with_unidentified_processes =
        viewer.sees_all ? other_processes_list_unidentified(model, unidentified) : 0;
    status->devices_with_unidentified_processes = unidentified;

    Xpud__Reply reply = XPUD__REPLY__INIT;
    reply.body_case = XPUD__REPLY__BODY_STATUS;
    reply.status = status;
    request_reply(request, &reply, -1);
}

bool handle_get_status(struct request *request, struct failure *failure)
{
    struct model *model = request->model;
    Xpud__Status status = XPUD__STATUS__INIT;
    status.clients = reply_rows_new(model->clients.count, sizeof(struct client_row));
    status.workers = reply_rows_new(list_length(&model->workers.all), sizeof(Xpud__WorkerStatus));
    status.tenants = reply_rows_new(count_meters(model), sizeof(struct tenant_row));
    status.other_processes =
        reply_rows_new(other_processes_count(model), sizeof(Xpud__DeviceProcess));
    bool ok = (status.clients && status.workers && status.tenants && status.other_processes) ||
              fail_no_memory(failure);
    const struct viewer viewer = viewer_of_client(request->client);
    struct running_jobs long_jobs = {0};
    meters_update(model);
    ok = ok && running_jobs_list_long(&long_jobs, model, &viewer, failure);
    status.n_long_jobs = long_jobs.count;
    status.long_jobs = long_jobs.rows;
    if (ok)
        send_status(request, &status);
    running_jobs_fini(&long_jobs);
    free(status.clients);
    free(status.workers);
    free(status.tenants);
    free(status.other_processes);
    return ok;
}

bool handle_list_running_jobs(struct request *request, struct failure *failure)
{
    const struct viewer viewer = viewer_of_client(request->client);
    struct running_jobs jobs;
    bool ok = running_jobs_list(&jobs, request->model, &viewer, request->message->list_running_jobs,
                                failure);
    if (ok) {
        char caveat[128] = "";
        if (jobs.unlisted_count > 0)
            snprintf(caveat, sizeof caveat,
                     "%" PRIu64 " more jobs are waiting, behind the oldest of each queue",
                     jobs.unlisted_count);
        Xpud__JobList list = XPUD__JOB_LIST__INIT;
        list.n_jobs = jobs.count;
        list.jobs = jobs.rows;
        list.caveat = caveat;
        Xpud__Reply reply = XPUD__REPLY__INIT;
        reply.body_case = XPUD__REPLY__BODY_JOBS;
        reply.jobs = &list;
        request_reply(request, &reply, -1);
    }
    running_jobs_fini(&jobs);
    return ok;
}
