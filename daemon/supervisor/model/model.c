#include "daemon/supervisor/model/model.h"

#include "daemon/supervisor/workers/worker.h"

void model_init(struct model *model, const struct client_events *client_events,
                const struct worker_table_events *worker_events, void *owner)
{
    model->owner = owner;
    list_init(&model->reload_requests);
    tenant_table_init(&model->tenants, &model->services);
    client_table_init(&model->clients, &model->tenants, client_events, owner);
    worker_table_init(&model->workers, &model->services, worker_events, owner);
    program_table_init(&model->programs, &model->workers);
}

void model_fini(struct model *model)
{
    while (!list_is_empty(&model->workers.all))
        worker_free(CONTAINER_OF(list_shift(&model->workers.all), struct worker, link));
    tenant_table_fini(&model->tenants);
    device_table_fini(&model->devices);
}
