#include "daemon/supervisor/report/device_view.h"

#include "daemon/supervisor/memory/ledger.h"

/*
 * Kept out of the largest allocation that a tenant is told of, because libxpud holds slabs to copy
 * the program's own memory through: up to four for a queue, and a spare one for its context.
 */
static uint64_t staging_bytes(uint64_t usable)
{
    uint64_t for_queue = MIN(round_up(usable / 8, SLAB_UNIT_BYTES), 4 * SLAB_UNIT_BYTES);
    uint64_t half_of_usable = usable / 2 / SLAB_UNIT_BYTES * SLAB_UNIT_BYTES;
    return MIN(for_queue + SLAB_UNIT_BYTES, half_of_usable);
}

static Xpud__Device *describe_for(const struct model *model, struct device *device,
                                  const struct client *client)
{
    const struct limits *limits = client->tenant->limits;
    Xpud__Device *description = &device->view.description;
    Xpud__DeviceProperties *properties = &device->view.properties;
    *description = device->description;
    *properties = *device->description.properties;
    description->properties = properties;

    uint64_t usable = ledger_limit_of_kind(model->services.config, device, limits,
                                           XPUD__MEMORY_KIND__MEMORY_DEVICE);
    usable = MIN(usable, budget_limit_bytes(client->limits.budget));
    properties->global_mem_size = usable;
    properties->max_mem_alloc_size =
        MIN(properties->max_mem_alloc_size, usable - staging_bytes(usable));
    if (!device_set_contains(&limits->devices, description)) {
        properties->is_available = false;
        description->state = "denied";
    }
    return description;
}

void device_list_all(struct model *model, const struct client *client,
                     Xpud__Device *list[MAX_DEVICES])
{
    for (size_t i = 0; i < model->devices.count; i++)
        list[i] = describe_for(model, model->devices.all[i], client);
}

void device_describe_all(struct model *model, const struct client *client,
                         Xpud__Device *list[MAX_DEVICES])
{
    device_list_all(model, client, list);
    for (size_t i = 0; i < model->devices.count; i++) {
        struct device *device = model->devices.all[i];
        if (!device_set_contains(&client->tenant->limits->devices, list[i]))
            continue;
        list[i]->n_readings = readings_to_messages(&device->readings, &device->view.readings);
        list[i]->readings = device->view.readings.list;
        list[i]->sampled_ns = device->sampled_ns;
    }
}
