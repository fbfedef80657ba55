#include "daemon/supervisor/report/meters.h"

#include "daemon/supervisor/memory/ledger.h"
#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/modules/module.h"
#include "daemon/supervisor/modules/stacks.h"
#include "daemon/supervisor/programs/counts.h"
#include "daemon/supervisor/queues/backlog.h"
#include "daemon/supervisor/queues/journal_reader.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/supervisor/workers/worker.h"

static void reset_gauges(struct meter *meter, uint64_t limit)
{
    for (enum meter_value gauge = METER_FIRST_GAUGE; gauge < METER_VALUE_COUNT; gauge++)
        meter->values[gauge] = 0;
    meter->values[METER_LIMIT_BYTES] = limit;
    meter->usage.load = (struct load){0};
}

static void copy_turn_totals(const struct share *share)
{
    if (!share->meter || !share->reports_turns)
        return;
    const struct turn_totals totals = arbiter_read_totals(share->turns);
    share->meter->values[METER_COMPETED_NS] = totals.competed_ns;
    share->meter->values[METER_WANTED_NS] = totals.owed_ns;
    share->meter->values[METER_GOT_NS] = totals.got_ns;
}

static void add_to_gauges(struct meter *meter, const struct worker *worker)
{
    uint64_t *values = meter->values;
    values[METER_CONTEXTS] += worker->contexts.count;
    values[METER_HOST_BYTES] += slab_total(worker, XPUD__MEMORY_KIND__MEMORY_HOST, true);
    values[METER_DEVICE_BYTES] += slab_total(worker, XPUD__MEMORY_KIND__MEMORY_DEVICE, true);
    values[METER_DEVICE_BYTES] += stacks_total(worker);
    values[METER_SHARED_BYTES] += slab_total(worker, XPUD__MEMORY_KIND__MEMORY_SHARED, true);
    values[METER_POOLED_BYTES] += slab_total(worker, XPUD__MEMORY_KIND__MEMORY_UNKNOWN, false);
}

static void add_to_load(struct load *load, const struct worker *worker,
                        const struct backlog *backlog)
{
    const struct journal_entry *entry = &backlog->entry;
    load->running_jobs += backlog->running != 0;
    load->waiting_jobs += backlog->waiting_count;
    if (entry->duration_ns > load->longest_ns) {
        load->longest_ns = entry->duration_ns;
        load->longest_kernel = module_kernel_name(worker, entry->module, entry->kernel);
    }
}

/* A running job's time so far is busy time, to which its end adds only the rest. */
static void count_unended_jobs(struct worker *worker)
{
    size_t allowance = BACKLOG_WORKER_BYTES;
    for (size_t i = 0; i < worker->contexts.count; i++) {
        struct context *context = worker->contexts.entries[i].value;
        for (size_t j = 0; j < context->queues.count; j++) {
            const struct backlog backlog =
                backlog_read(context->queues.entries[j].value, &allowance);
            add_to_load(&worker->share->meter->usage.load, worker, &backlog);
            add_to_load(&context->client->usage.load, worker, &backlog);
            journal_reader_count_busy(context, backlog.entry.started_ns, backlog.entry.duration_ns);
        }
    }
}

static void note_residence(const struct residence *residence, uint64_t now_ms)
{
    struct meter *meter = residence->share->meter;
    if (!meter)
        return;
    meter->values[METER_MOVED_BYTES] = residence->moved_bytes;
    meter->values[METER_AWAITS_MEMORY] = residence_is_wanted(residence, now_ms);
    meter->values[METER_SUSPENDED] = residence->suspended;
}

static void add_program_to_gauges(struct meter *meter, const struct program_memory *memory)
{
    meter->values[METER_CONTEXTS] += memory->contexts;
    meter->values[METER_DEVICE_BYTES] += memory->charged_bytes;
}

void meters_update(struct model *model)
{
    journal_reader_read_all(&model->workers);
    program_take_all_counts(&model->programs);
    list_for_each (tenant, &model->tenants.all, struct tenant, link) {
        for (size_t i = 0; i < model->devices.count; i++) {
            copy_turn_totals(&tenant->shares[i]);
            if (tenant->shares[i].meter)
                reset_gauges(
                    tenant->shares[i].meter,
                    ledger_limit(model->services.config, model->devices.all[i], tenant->limits));
        }
    }
    list_for_each (client, &model->clients.all, struct client, link)
        client->usage.load = (struct load){0};
    list_for_each (worker, &model->workers.all, struct worker, link) {
        add_to_gauges(worker->share->meter, worker);
        count_unended_jobs(worker);
    }
    list_for_each (build, &model->workers.compilations, struct compilation, link)
        compilation_worker(build)->share->meter->values[METER_BUILDS] += !build->cancelled;
    list_for_each (residence, &model->workers.residences, struct residence, link)
        note_residence(residence, uv_now(&model->services.loop));
    list_for_each (program, &model->programs.all, struct program, link)
        add_program_to_gauges(program->share->meter, &program->memory);
}
