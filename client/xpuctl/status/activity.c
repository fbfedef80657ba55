#include "client/xpuctl/status/activity.h"

#include <stdlib.h>
#include <string.h>

#include "client/xpuctl/status/clients.h"
#include "client/xpuctl/status/other_processes.h"
#include "proto/base/util.h"

static const Xpud__TenantStatus *earlier_tenant(const Xpud__Status *before,
                                                const Xpud__TenantStatus *now)
{
    for (size_t i = 0; i < before->n_tenants; i++) {
        const Xpud__TenantStatus *then = before->tenants[i];
        if (then->device == now->device && strcmp(then->tenant, now->tenant) == 0)
            return then;
    }
    return NULL;
}

static const Xpud__Usage *earlier_client(const Xpud__Status *before, const Xpud__ClientStatus *now)
{
    for (size_t i = 0; i < before->n_clients; i++) {
        if (before->clients[i]->id == now->id)
            return before->clients[i]->usage;
    }
    return NULL;
}

/* A count that fell has started again from zero. */
static uint64_t growth(uint64_t then, uint64_t now)
{
    return now >= then ? now - then : now;
}

static void subtract(const Xpud__Usage *then, const Xpud__Usage *now, uint64_t interval_ns,
                     struct activity_row *row)
{
    then = usage_or_zero(then);
    now = usage_or_zero(now);
    row->jobs = growth(then->jobs, now->jobs);
    row->failed_jobs = growth(then->failed_jobs, now->failed_jobs);
    row->busy_ns = growth(then->busy_ns, now->busy_ns);
    row->wait_ns = growth(then->wait_ns, now->wait_ns);
    row->measured = growth(then->measured, now->measured);
    row->running_jobs = now->running_jobs;
    row->waiting_jobs = now->waiting_jobs;
    row->longest_running_ns = now->longest_running_ns;
    row->ran_throughout = now->longest_running_ns > interval_ns;
    if (row->ran_throughout)
        row->busy_ns = MAX(row->busy_ns, interval_ns);
}

static void add_to_device(struct activity *activity, uint32_t device,
                          const struct activity_row *tenant)
{
    for (size_t i = 0; i < activity->status->n_devices; i++) {
        if (activity->status->devices[i]->index != device)
            continue;
        struct activity_row *row = &activity->devices[i];
        row->memory_bytes += tenant->memory_bytes;
        row->jobs += tenant->jobs;
        row->failed_jobs += tenant->failed_jobs;
        row->busy_ns = MIN(row->busy_ns + tenant->busy_ns, activity->interval_ns);
        row->wait_ns += tenant->wait_ns;
        row->measured += tenant->measured;
        row->running_jobs += tenant->running_jobs;
        row->waiting_jobs += tenant->waiting_jobs;
        row->longest_running_ns = MAX(row->longest_running_ns, tenant->longest_running_ns);
        row->ran_throughout |= tenant->ran_throughout;
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct activity_row *a = left;
    const struct activity_row *b = right;
    if ((a->ran_throughout || b->ran_throughout) && a->longest_running_ns != b->longest_running_ns)
        return a->longest_running_ns > b->longest_running_ns ? -1 : 1;
    if (a->busy_ns != b->busy_ns)
        return a->busy_ns > b->busy_ns ? -1 : 1;
    if (a->jobs != b->jobs)
        return a->jobs > b->jobs ? -1 : 1;
    if (a->memory_bytes != b->memory_bytes)
        return a->memory_bytes > b->memory_bytes ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* Fills the rows from two statuses. Busy times are capped, because some are counted late. */
static void measure(struct activity *activity, const Xpud__Status *before)
{
    const Xpud__Status *after = activity->status;
    for (size_t i = 0; i < after->n_devices; i++)
        activity->devices[i].index = i;
    for (size_t i = 0; i < after->n_tenants; i++) {
        const Xpud__TenantStatus *tenant = after->tenants[i];
        struct activity_row *row = &activity->tenants[i];
        *row = (struct activity_row){.index = i, .memory_bytes = tenant->memory_bytes};
        const Xpud__TenantStatus *earlier = earlier_tenant(before, tenant);
        row->share = shares_since(earlier, tenant);
        subtract(earlier ? earlier->usage : NULL, tenant->usage, activity->interval_ns, row);
        row->busy_ns = MIN(row->busy_ns, activity->interval_ns);
        add_to_device(activity, tenant->device, row);
    }
    for (size_t i = 0; i < after->n_clients; i++) {
        const Xpud__ClientStatus *client = after->clients[i];
        struct activity_row *row = &activity->clients[i];
        *row = (struct activity_row){.index = i, .memory_bytes = client->memory_bytes};
        subtract(earlier_client(before, client), client->usage, activity->interval_ns, row);
        size_t devices = MAX(client_device_count(client), 1);
        row->busy_ns = MIN(row->busy_ns, devices * activity->interval_ns);
    }
}

bool activity_init(struct activity *activity, const Xpud__Status *before, const Xpud__Status *after,
                   struct failure *failure)
{
    if (!before || before->pid != after->pid || before->uptime_ns > after->uptime_ns)
        before = after;
    *activity = (struct activity){
        .status = after,
        .interval_ns = after->uptime_ns - before->uptime_ns,
        .devices = calloc(after->n_devices + 1, sizeof *activity->devices),
        .tenants = calloc(after->n_tenants + 1, sizeof *activity->tenants),
        .clients = calloc(after->n_clients + 1, sizeof *activity->clients),
    };
    if (!activity->devices || !activity->tenants || !activity->clients)
        return fail_no_memory(failure);
    measure(activity, before);
    qsort(activity->devices, after->n_devices, sizeof *activity->devices, compare_rows);
    qsort(activity->tenants, after->n_tenants, sizeof *activity->tenants, compare_rows);
    qsort(activity->clients, after->n_clients, sizeof *activity->clients, compare_rows);
    other_processes_sort(after);
    return true;
}

void activity_fini(struct activity *activity)
{
    free(activity->devices);
    free(activity->tenants);
    free(activity->clients);
    *activity = (struct activity){0};
}
