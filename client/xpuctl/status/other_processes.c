#include "client/xpuctl/status/other_processes.h"

#include <stdlib.h>

#include "proto/base/text.h"
#include "proto/base/util.h"

static int compare_processes(const void *left, const void *right)
{
    const Xpud__DeviceProcess *a = *(Xpud__DeviceProcess *const *)left;
    const Xpud__DeviceProcess *b = *(Xpud__DeviceProcess *const *)right;
    if (a->utilization != b->utilization)
        return a->utilization > b->utilization ? -1 : 1;
    if (a->memory_bytes != b->memory_bytes)
        return a->memory_bytes > b->memory_bytes ? -1 : 1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

void other_processes_sort(const Xpud__Status *status)
{
    if (status->n_other_processes > 1)
        qsort(status->other_processes, status->n_other_processes, sizeof(Xpud__DeviceProcess *),
              compare_processes);
}

void other_processes_fill_table(struct table *table, const Xpud__Status *status, size_t count)
{
    static const struct column columns[] = {
        {"DEVICE", ALIGN_RIGHT},
        {"UTIL", ALIGN_RIGHT},
        {"MEMORY", ALIGN_RIGHT},
        {"PID", ALIGN_RIGHT},
        {"UID", ALIGN_RIGHT},
        {"TENANT", ALIGN_LEFT},
        {"PROGRAM WITHOUT XPUD", ALIGN_LEFT},
    };
    table_init(table, columns, LENGTH(columns));
    for (size_t i = 0; i < count; i++) {
        const Xpud__DeviceProcess *process = status->other_processes[i];
        table_add(table, "%u", process->device);
        if (process->has_utilization)
            table_add(table, "%.0f%%", 100 * process->utilization);
        else
            table_add(table, "-");
        table_add(table, "%s", process->has_memory ? text_bytes(process->memory_bytes).text : "");
        table_add(table, "%u", process->pid);
        if (process->has_uid)
            table_add(table, "%u", process->uid);
        else
            table_add(table, "-");
        table_add(table, "%s", process->tenant);
        table_add(table, "%s", process->program);
    }
}

json_t *other_processes_json(const Xpud__Status *status)
{
    json_t *list = json_array();
    for (size_t i = 0; i < status->n_other_processes; i++) {
        const Xpud__DeviceProcess *process = status->other_processes[i];
        struct json_member members[] = {
            {"device", json_unsigned(process->device)},
            {"pid", json_unsigned(process->pid)},
            {"program", json_text_or_null(process->program)},
            {"uid", json_unsigned_if(process->has_uid, process->uid)},
            {"tenant", json_text_or_null(process->tenant)},
            {"memory_bytes", json_unsigned_if(process->has_memory, process->memory_bytes)},
            {"utilization_ratio",
             process->has_utilization ? json_real(process->utilization) : json_null()},
        };
        list = json_append(list, json_members(members, LENGTH(members)));
    }
    return list;
}
