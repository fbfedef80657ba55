#include "daemon/monitor/process_list.h"

#include <stdlib.h>

#include "daemon/monitor/host_process.h"

struct process_row {
    Xpud__ProcessSample message;
    Xpud__DeviceProcess description;
    struct host_process host;
};

/* A driver numbers all processes alike, so one id that is known to be local speaks for the rest. */
static bool has_local_ids(const struct driver_processes *processes)
{
    for (size_t i = 0; i < processes->count; i++) {
        if (host_process_id_is_local(processes->all[i].pid))
            return true;
    }
    return processes->count == 0;
}

/* False if the process has ended. */
static bool describe(const struct driver_process *process, struct process_row *row)
{
    if (!host_process_read(process->pid, &row->host))
        return false;
    Xpud__DeviceProcess *description = &row->description;
    xpud__device_process__init(description);
    description->pid = process->pid;
    description->program = row->host.program;
    description->has_uid = row->host.has_user;
    description->uid = row->host.uid;
    description->has_memory = process->has_memory;
    description->memory_bytes = process->memory_bytes;
    description->has_utilization = process->has_utilization;
    description->utilization = process->utilization;

    xpud__process_sample__init(&row->message);
    row->message.description = description;
    row->message.is_daemons = host_process_is_daemons(&row->host);
    row->message.n_groups = row->host.has_user ? row->host.group_count : 0;
    row->message.groups = row->host.groups;
    return true;
}

void process_list_fill(Xpud__DeviceSample *sample, const struct driver_processes *processes)
{
    if (!has_local_ids(processes)) {
        sample->unidentified_processes = (uint32_t)processes->count;
        return;
    }
    /* One block holds the list of pointers, and behind it the rows. */
    sample->processes =
        calloc(processes->count + 1, sizeof(Xpud__ProcessSample *) + sizeof(struct process_row));
    if (!sample->processes)
        return;
    struct process_row *rows = (struct process_row *)&sample->processes[processes->count];
    for (size_t i = 0; i < processes->count; i++) {
        if (describe(&processes->all[i], &rows[i]))
            sample->processes[sample->n_processes++] = &rows[i].message;
    }
    sample->lists_processes = true;
}

void process_list_clear(Xpud__DeviceSample *sample)
{
    free(sample->processes);
    sample->processes = NULL;
    sample->n_processes = 0;
    sample->unidentified_processes = 0;
    sample->lists_processes = false;
}
