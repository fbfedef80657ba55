#include "client/xpuctl/status/status_json.h"

#include "client/xpuctl/status/clients.h"
#include "client/xpuctl/status/devices.h"
#include "client/xpuctl/status/other_processes.h"
#include "client/xpuctl/status/shares.h"
#include "proto/base/util.h"
#include "proto/job/job.h"

static json_t *tenant_json(const Xpud__TenantStatus *tenant)
{
    uint64_t limit = tenant->memory_limit_bytes;
    struct json_member members[] = {
        {"tenant", json_text(tenant->tenant)},
        {"device", json_unsigned(tenant->device)},
        {"contexts", json_unsigned(tenant->contexts)},
        {"memory_bytes", json_unsigned(tenant->memory_bytes)},
        {"memory_limit_bytes", json_unsigned_if(limit > 0, limit)},
        {"restarts", json_unsigned(tenant->restarts)},
        {"weight", json_unsigned(tenant->weight)},
        {"competed_ns", json_unsigned(tenant->competed_ns)},
        {"wanted_ns", json_unsigned(tenant->wanted_ns)},
        {"got_ns", json_unsigned(tenant->got_ns)},
        {"held_by_cap", json_boolean(tenant->held_by_cap)},
        {"moved_bytes", json_unsigned(tenant->moved_bytes)},
        {"suspended", json_boolean(tenant->suspended)},
        {"awaits_memory", json_boolean(tenant->awaits_memory)},
        {"move_problem", json_text_or_null(tenant->move_problem)},
        {"usage", json_message(&usage_or_zero(tenant->usage)->base)},
    };
    return json_members(members, LENGTH(members));
}

static json_t *history_json(const Xpud__HistoryStatus *history)
{
    if (!history)
        return json_null();
    struct json_member members[] = {
        {"problem", json_text_or_null(history->problem)},
        {"rows_written", json_unsigned(history->rows_written)},
        {"rows_dropped", json_unsigned(history->rows_dropped)},
        {"size_bytes", json_unsigned(history->size_bytes)},
        {"limit_bytes", json_unsigned_if(history->limit_bytes > 0, history->limit_bytes)},
    };
    return json_members(members, LENGTH(members));
}

static json_t *long_jobs_json(const Xpud__Status *status)
{
    json_t *list = json_array();
    for (size_t i = 0; i < status->n_long_jobs; i++) {
        const Xpud__JobRow *job = status->long_jobs[i];
        struct json_member members[] = {
            {"tenant", json_text(job->tenant)},
            {"client", json_unsigned(job->client)},
            {"pid", json_unsigned_if(job->pid != 0, job->pid)},
            {"program", json_text_or_null(job->program)},
            {"device", json_unsigned(job->device)},
            {"kind", json_text(job->kind)},
            {"kernel", json_text_or_null(job->kernel)},
            {"status", json_text(job->status)},
            {"duration_ns", json_unsigned(job->duration_ns)},
        };
        list = json_append(list, json_members(members, LENGTH(members)));
    }
    return list;
}

json_t *status_json(const Xpud__Status *status, const char *socket_path)
{
    json_t *workers = json_array();
    for (size_t i = 0; i < status->n_workers; i++)
        workers = json_append(workers, json_message(&status->workers[i]->base));
    json_t *tenants = json_array();
    for (size_t i = 0; i < status->n_tenants; i++)
        tenants = json_append(tenants, tenant_json(status->tenants[i]));

    struct json_member members[] = {
        {"version", json_text(status->version)},
        {"healthy", json_boolean(status->healthy)},
        {"problems", json_text_list(status->problems, status->n_problems)},
        {"recent_faults", json_text_list(status->recent_faults, status->n_recent_faults)},
        {"long_jobs", long_jobs_json(status)},
        {"sandboxed", json_boolean(!status->no_sandbox[0])},
        {"no_sandbox", json_text_or_null(status->no_sandbox)},
        {"pid", json_unsigned(status->pid)},
        {"socket", json_text(socket_path)},
        {"uptime_ns", json_unsigned(status->uptime_ns)},
        {"clients", json_unsigned(status->n_clients)},
        {"devices", devices_json(status)},
        {"missing_drivers", json_text_list(status->missing_drivers, status->n_missing_drivers)},
        {"broken_drivers", json_text_list(status->broken_drivers, status->n_broken_drivers)},
        {"tenants", tenants},
        {"workers", workers},
        {"other_processes", other_processes_json(status)},
        {"history", history_json(status->history)},
    };
    return json_members(members, LENGTH(members));
}
