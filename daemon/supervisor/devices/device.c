#include "daemon/supervisor/devices/device.h"

#include <stdlib.h>
#include <string.h>

#include "proto/job/describe.h"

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
    arbiter_free(device->arbiter);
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

bool device_check_movable(const struct device *device, struct failure *failure)
{
    const Xpud__Device *description = &device->description;
    const char *reason = NULL;
    if (description->uses_host_memory)
        reason = "it is the host's memory already";
    else if (!description->moves_memory)
        reason = "its driver cannot bring memory back at the same addresses";
    else if (description->exclusive)
        reason = "it is in exclusive-process mode";
    return !reason ||
           fail(failure, UNSUPPORTED, "the memory of device %u cannot move to the host: %s",
                description->index, reason);
}

void device_set_problem(struct device *device, const char *problem)
{
    text_copy(device->problem, sizeof device->problem, problem ? problem : "");
    device->description.state = problem ? "failed" : "ready";
    device->description.properties->is_available = !problem;
}

const Xpud__DeviceProcess *device_find_process(const struct device *device, uint32_t pid)
{
    for (size_t i = 0; device->sample && i < device->sample->n_processes; i++) {
        const Xpud__DeviceProcess *process = device->sample->processes[i]->description;
        if (process && process->pid == pid)
            return process;
    }
    return NULL;
}

void device_table_fini(struct device_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        device_free(table->all[i]);
    for (size_t i = 0; i < table->missing_driver_count; i++)
        free(table->missing_drivers[i]);
}
