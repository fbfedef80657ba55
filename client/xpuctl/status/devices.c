/* xpuctl devices: lists the daemon's devices. */
#include "client/xpuctl/status/devices.h"

#include <string.h>

#include "client/xpuctl/base/query.h"
#include "client/xpuctl/output/table.h"
#include "client/xpuctl/status/readings.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

const Xpud__DeviceProperties *device_properties(const Xpud__Device *device)
{
    static const Xpud__DeviceProperties none = XPUD__DEVICE_PROPERTIES__INIT;
    return device->properties ? device->properties : &none;
}

enum tone device_tone(const Xpud__Device *device)
{
    if (strcmp(device->state, "ready") == 0)
        return TONE_GOOD;
    return strcmp(device->state, "denied") == 0 ? TONE_WARNING : TONE_BAD;
}

static struct short_text uuid_text(ProtobufCBinaryData uuid)
{
    return uuid.len == UUID_BYTES ? text_uuid(uuid.data) : (struct short_text){""};
}

static json_t *device_json(const Xpud__Device *device)
{
    struct json_member members[] = {
        {"index", json_unsigned(device->index)},
        {"uuid", json_text(uuid_text(device->uuid).text)},
        {"name", json_text(device_properties(device)->name)},
        {"backend", json_text(device->backend)},
        {"state", json_text(device->state)},
        {"parent_uuid", json_text_or_null(uuid_text(device->parent_uuid).text)},
        {"pci_address", json_text_or_null(device->pci_address)},
        {"uses_host_memory", json_boolean(device->uses_host_memory)},
        {"readings", readings_json(device)},
        {"properties", json_message(&device_properties(device)->base)},
    };
    return json_members(members, LENGTH(members));
}

json_t *devices_json(const Xpud__Status *status)
{
    json_t *list = json_array();
    for (size_t i = 0; i < status->n_devices; i++)
        list = json_append(list, device_json(status->devices[i]));
    return list;
}

static bool print_table(const Xpud__Status *status, struct failure *failure)
{
    static const struct column columns[] = {
        {"DEVICE", ALIGN_RIGHT}, {"STATE", ALIGN_LEFT},  {"TYPE", ALIGN_LEFT},
        {"BACKEND", ALIGN_LEFT}, {"UNITS", ALIGN_RIGHT}, {"MEMORY", ALIGN_RIGHT},
        {"UUID", ALIGN_LEFT},    {"NAME", ALIGN_LEFT},
    };
    struct table table;
    table_init(&table, columns, LENGTH(columns));
    for (size_t i = 0; i < status->n_devices; i++) {
        const Xpud__Device *device = status->devices[i];
        const Xpud__DeviceProperties *properties = device_properties(device);
        table_add(&table, "%u", device->index);
        table_add(&table, "%s", device->state);
        table_set_tone(&table, device_tone(device));
        table_add(&table, "%s", properties->device_type);
        table_add(&table, "%s", device->backend);
        table_add(&table, "%u", properties->max_compute_units);
        table_add(&table, "%s", text_bytes(properties->global_mem_size).text);
        table_add(&table, "%s", uuid_text(device->uuid).text);
        table_add(&table, "%s%s", properties->name, device->parent_uuid.len ? " (sub-device)" : "");
    }
    bool ok = table_print(&table, stdout, failure);
    table_fini(&table);

    if (status->n_missing_drivers > 0)
        puts("\nDrivers that gave no device:");
    for (size_t i = 0; i < status->n_missing_drivers; i++)
        report_line("  ", status->missing_drivers[i]);
    return ok;
}

static bool print_devices(Xpud__Status *status, UNUSED const char *socket_path, bool json,
                          struct failure *failure)
{
    return json ? json_print(devices_json(status), failure) : print_table(status, failure);
}

static enum exit_status run_devices(const struct cli_options *options)
{
    return query_status(options, print_devices);
}

const struct cli_command devices_command = {
    .name = "devices",
    .summary = "List the devices",
    .synopsis = "",
    .details = "With --json, each has all of its properties and readings.\n",
    .examples = "  xpuctl devices\n"
                "  xpuctl devices --json | jq '.[0].properties.local_mem_size'\n",
    .run = run_devices,
};
