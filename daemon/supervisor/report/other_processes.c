#include "daemon/supervisor/report/other_processes.h"

#include <math.h>

#include "daemon/telemetry/exposition.h"

static size_t count_listed(const struct device *device)
{
    return device->sample ? device->sample->n_processes : 0;
}

/* Describes a device's listed process. False if xpud accounts for it, or the viewer may not see it.
 */
static bool describe(struct model *model, const struct viewer *viewer, const struct device *device,
                     size_t index, Xpud__DeviceProcess *row)
{
    const Xpud__ProcessSample *process = device->sample->processes[index];
    if (!process->description || process->is_daemons ||
        program_is_accounted(&model->programs, device, process->description->pid))
        return false;
    *row = *process->description;
    row->device = device->description.index;
    const struct credentials who = {row->uid, process->groups, process->n_groups};
    struct tenant *tenant = row->has_uid ? tenant_find(&model->tenants, &who) : NULL;
    if (!tenant)
        return viewer->sees_all;
    row->tenant = tenant->name;
    return viewer_may_see(viewer, tenant);
}

size_t other_processes_count(const struct model *model)
{
    size_t count = 0;
    for (size_t i = 0; i < model->devices.count; i++)
        count += count_listed(model->devices.all[i]);
    return count;
}

size_t other_processes_describe(struct model *model, const struct viewer *viewer,
                                Xpud__DeviceProcess **rows)
{
    size_t count = 0;
    for (size_t i = 0; i < model->devices.count; i++) {
        for (size_t j = 0; j < count_listed(model->devices.all[i]); j++)
            count += describe(model, viewer, model->devices.all[i], j, rows[count]);
    }
    return count;
}

size_t other_processes_list_unidentified(const struct model *model, uint32_t devices[MAX_DEVICES])
{
    size_t count = 0;
    for (uint32_t i = 0; i < model->devices.count; i++) {
        const Xpud__DeviceSample *sample = model->devices.all[i]->sample;
        if (sample && sample->unidentified_processes > 0)
            devices[count++] = i;
    }
    return count;
}

/* ---- Metrics ---- */

enum total {
    TOTAL_PROCESSES,
    TOTAL_MEMORY,
    TOTAL_UTILIZATION,
    TOTAL_COUNT,
};

static const struct {
    const char *name;
    const char *help;
} families[TOTAL_COUNT] = {
    [TOTAL_PROCESSES] = {"xpud_other_processes", "Processes that use the device without xpud."},
    [TOTAL_MEMORY] = {"xpud_other_memory_bytes",
                      "Device memory of the processes that do not use xpud."},
    [TOTAL_UTILIZATION] = {"xpud_other_utilization_ratio",
                           "The utilization by the processes that do not use xpud."},
};

/* A total is NaN if any part of it is unknown. */
static void add_up(struct model *model, const struct viewer *viewer, const struct device *device,
                   double totals[TOTAL_COUNT])
{
    for (size_t i = 0; i < TOTAL_COUNT; i++)
        totals[i] = device->sample && device->sample->lists_processes ? 0 : NAN;
    for (size_t i = 0; i < count_listed(device); i++) {
        Xpud__DeviceProcess process;
        if (!describe(model, viewer, device, i, &process))
            continue;
        totals[TOTAL_PROCESSES]++;
        totals[TOTAL_MEMORY] += process.has_memory ? (double)process.memory_bytes : NAN;
        totals[TOTAL_UTILIZATION] += process.has_utilization ? process.utilization : NAN;
    }
}

void other_processes_write_metrics(FILE *out, struct model *model, const struct viewer *viewer)
{
    const size_t count = model->devices.count;
    double totals[MAX_DEVICES][TOTAL_COUNT];
    for (size_t i = 0; i < count; i++)
        add_up(model, viewer, model->devices.all[i], totals[i]);
    for (size_t total = 0; total < TOTAL_COUNT; total++) {
        exposition_family(out, families[total].name, "gauge", families[total].help);
        for (size_t i = 0; i < count; i++) {
            struct short_text index = device_index_text(model->devices.all[i]);
            const struct label label = {"device", index.text};
            if (!isnan(totals[i][total]))
                exposition_sample(out, families[total].name, &label, 1, totals[i][total]);
        }
    }
}
