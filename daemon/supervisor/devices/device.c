#include "daemon/supervisor/devices/device.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/backend/cuda_stack.h"
#include "daemon/supervisor/memory/allowance.h"
#include "daemon/supervisor/memory/ledger.h"
#include "proto/job/describe.h"

/* What libxpud may lease to copy between a program's own memory and the largest block. One slab
 * will do. */
#define STAGING_BYTES (4 * SLAB_UNIT_BYTES)

struct device *device_new(const struct driver *driver, Xpud__Probe *probe, struct failure *failure)
{
    struct device *device = NULL;
    if (!device_message_is_complete(probe->device))
        fail(failure, PROTOCOL, "its description of a device is incomplete");
    else if (!(device = calloc(1, sizeof *device)))
        fail_no_memory(failure);
    if (!device) {
        message_free(probe);
        return NULL;
    }
    device->driver = driver;
    device->probe = probe;
    device->description = *probe->device;
    device->description.n_readings = 0;
    device->description.backend = (char *)driver->backend;
    device->uuid_text = text_uuid(probe->device->uuid.data);
    text_repair_utf8(device->description.properties->name);
    text_repair_utf8(device->description.properties->vendor);
    text_repair_utf8(device->description.pci_address);
    device_set_problem(device, NULL);
    return device;
}

void device_free(struct device *device)
{
    message_free(device->probe);
    free(device);
}

struct short_text device_index_text(const struct device *device)
{
    struct short_text index;
    snprintf(index.text, sizeof index.text, "%u", device->description.index);
    return index;
}

bool device_keeps_in_host_memory(const struct device *device, Xpud__MemoryKind kind)
{
    return kind != XPUD__MEMORY_KIND__MEMORY_DEVICE || device->description.uses_host_memory;
}

uint64_t device_context_bytes(const struct device *device)
{
    const Xpud__DeviceProperties *properties = device->description.properties;
    return device->description.uses_host_memory
               ? 0
               : allowance_gpu_context(properties->global_mem_size);
}

uint64_t device_stack_bytes(const struct device *device, uint64_t private_bytes)
{
    if (strcmp(device->description.backend, "cuda") != 0 || private_bytes <= CUDA_USUAL_STACK_BYTES)
        return 0;
    uint64_t threads =
        (uint64_t)device->description.properties->max_compute_units * CUDA_MOST_RESIDENT_THREADS;
    uint64_t more_bytes = MIN(private_bytes, UINT32_MAX) - CUDA_USUAL_STACK_BYTES;
    return round_up(threads * more_bytes, SLAB_UNIT_BYTES);
}

void device_set_problem(struct device *device, const char *problem)
{
    text_copy(device->problem, sizeof device->problem, problem ? problem : "");
    device->description.state = problem ? "failed" : "ready";
    device->description.properties->is_available = !problem;
}

static Xpud__Device *describe_for(const struct server *server, struct device *device,
                                  const struct limits *limits)
{
    Xpud__Device *description = &device->view.description;
    Xpud__DeviceProperties *properties = &device->view.properties;
    *description = device->description;
    *properties = *device->description.properties;
    description->properties = properties;

    uint64_t usable =
        ledger_limit_of_kind(server, device, limits, XPUD__MEMORY_KIND__MEMORY_DEVICE);
    uint64_t staging =
        usable > SLAB_UNIT_BYTES ? MIN(round_up(usable / 8, SLAB_UNIT_BYTES), STAGING_BYTES) : 0;
    properties->global_mem_size = usable;
    properties->max_mem_alloc_size = MIN(properties->max_mem_alloc_size, usable - staging);
    if (!device_set_contains(&limits->devices, description)) {
        properties->is_available = false;
        description->state = "denied";
    }
    return description;
}

void device_list_all(struct server *server, const struct limits *limits,
                     Xpud__Device *list[MAX_DEVICES])
{
    for (size_t i = 0; i < server->device_count; i++)
        list[i] = describe_for(server, server->devices[i], limits);
}

void device_describe_all(struct server *server, const struct limits *limits,
                         Xpud__Device *list[MAX_DEVICES])
{
    device_list_all(server, limits, list);
    for (size_t i = 0; i < server->device_count; i++) {
        struct device *device = server->devices[i];
        if (!device_set_contains(&limits->devices, list[i]))
            continue;
        list[i]->n_readings = readings_to_messages(&device->readings, &device->view.readings);
        list[i]->readings = device->view.readings.list;
    }
}
