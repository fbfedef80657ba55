#include "daemon/supervisor/report/meters.h"

#include "daemon/supervisor/memory/ledger.h"
#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/modules/stacks.h"
#include "daemon/supervisor/queues/journal_reader.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/supervisor/workers/worker.h"

static void reset_gauges(struct meter *meter, uint64_t limit)
{
    for (enum meter_value gauge = METER_FIRST_GAUGE; gauge < METER_VALUE_COUNT; gauge++)
        meter->values[gauge] = 0;
    meter->values[METER_LIMIT_BYTES] = limit;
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

void meters_update(struct model *model)
{
    journal_reader_read_all(&model->workers);
    list_for_each (tenant, &model->tenants.all, struct tenant, link) {
        for (size_t i = 0; i < model->devices.count; i++) {
            if (tenant->shares[i].meter)
                reset_gauges(
                    tenant->shares[i].meter,
                    ledger_limit(model->services.config, model->devices.all[i], tenant->limits));
        }
    }
    list_for_each (worker, &model->workers.all, struct worker, link)
        add_to_gauges(worker->share->meter, worker);
}
