#include "daemon/supervisor/device.h"

#include <stdlib.h>

#include "proto/describe.h"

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

void device_set_problem(struct device *device, const char *problem)
{
    text_copy(device->problem, sizeof device->problem, problem ? problem : "");
    device->description.state = problem ? "failed" : "ready";
    device->description.properties->is_available = !problem;
}

static Xpud__Device *describe_as_denied(struct device *device)
{
    device->denied_properties = *device->description.properties;
    device->denied_properties.is_available = false;
    device->denied = device->description;
    device->denied.properties = &device->denied_properties;
    device->denied.state = "denied";
    return &device->denied;
}

void device_list_all(struct server *server, const struct limits *limits,
                     Xpud__Device *list[MAX_DEVICES])
{
    for (size_t i = 0; i < server->device_count; i++) {
        struct device *device = server->devices[i];
        list[i] = device_set_contains(&limits->devices, &device->description)
                      ? &device->description
                      : describe_as_denied(device);
    }
}

void device_describe_all(struct server *server, const struct limits *limits,
                         Xpud__Device *list[MAX_DEVICES])
{
    device_list_all(server, limits, list);
    for (size_t i = 0; i < server->device_count; i++) {
        struct device *device = server->devices[i];
        if (list[i] == &device->denied)
            continue;
        device->measured = device->description;
        device->measured.n_readings =
            readings_to_messages(&device->readings, &device->measured_readings);
        device->measured.readings = device->measured_readings.list;
        list[i] = &device->measured;
    }
}
