#include "daemon/supervisor/report/sensor_metrics.h"

#include "daemon/supervisor/devices/device.h"
#include "daemon/telemetry/exposition.h"
#include "proto/base/util.h"

#define MAX_LABELS 8

static const struct family {
    Xpud__Sensor sensor;
    const char *name;
    const char *type;
    const char *help;
    const char *part_label;
    const char *fixed_label;
    const char *fixed_value;
    const char *host_value; /* in its place, for a device that uses the host's memory */
} families[] = {
    {XPUD__SENSOR__SENSOR_UTILIZATION, "hw_gpu_utilization_ratio", "gauge",
     "The share of the time in which the device was busy, for any process.", NULL, "hw_gpu_task",
     "all", NULL},
    {XPUD__SENSOR__SENSOR_MEMORY_USED, "hw_memory_usage_bytes", "gauge",
     "The device's memory in use, by every process.", NULL, "hw_memory_location", "device",
     "system"},
    {XPUD__SENSOR__SENSOR_MEMORY_SIZE, "hw_memory_size_bytes", "gauge", "The device's memory.",
     NULL, "hw_memory_location", "device", "system"},
    {XPUD__SENSOR__SENSOR_POWER, "hw_power_watts", "gauge", "The power that the device draws.",
     NULL, "hw_sensor_location", "card", "package"},
    {XPUD__SENSOR__SENSOR_ENERGY, "hw_energy_joules_total", "counter",
     "The energy that the device has used.", NULL, "hw_sensor_location", "card", "package"},
    {XPUD__SENSOR__SENSOR_TEMPERATURE, "hw_temperature_celsius", "gauge",
     "The temperature of a part's hottest sensor.", "hw_sensor_location", "statistic", "max", NULL},
    {XPUD__SENSOR__SENSOR_FREQUENCY, "hw_frequency_hertz", "gauge",
     "A clock's rate, as the mean over tiles or cores.", "hw_frequency_domain", "aggregation",
     "avg", NULL},
    {XPUD__SENSOR__SENSOR_ERRORS, "hw_errors_total", "counter",
     "Hardware errors that the driver has counted.", "error_type", NULL, NULL, NULL},
};

/* Writes one sample, with the labels that name the device ahead of `own`. */
static void write_sample(FILE *out, const char *name, const struct device *device,
                         const struct label *own, size_t own_count, double value)
{
    struct short_text index = device_index_text(device);
    struct label labels[MAX_LABELS] = {
        {"device", index.text},
        {"hw_id", device->uuid_text.text},
        {"hw_name", device->description.properties->name},
        {"pci_bdf", device->description.pci_address},
    };
    size_t count = 4;
    for (size_t i = 0; i < own_count; i++) {
        if (own[i].name)
            labels[count++] = own[i];
    }
    exposition_sample(out, name, labels, count, value);
}

static void write_info(FILE *out, const struct device *device)
{
    const Xpud__Device *description = &device->description;
    struct short_text parent = {""};
    if (description->parent_uuid.len)
        parent = text_uuid(description->parent_uuid.data);
    const struct label own[] = {
        {"hw_model", description->properties->name},
        {"hw_vendor", description->properties->vendor},
        {"hw_parent", parent.text},
    };
    write_sample(out, "hw_gpu_info", device, own, LENGTH(own), 1);
}

static void write_readings(FILE *out, const struct family *family, const struct device *device)
{
    bool on_host = family->host_value && device->description.uses_host_memory;
    for (enum reading reading = 0; reading < READING_COUNT; reading++) {
        const struct label own[] = {
            {family->part_label, reading_kinds[reading].part},
            {family->fixed_label, on_host ? family->host_value : family->fixed_value},
        };
        if (reading_kinds[reading].sensor == family->sensor && device->readings.present[reading])
            write_sample(out, family->name, device, own, LENGTH(own),
                         device->readings.values[reading]);
    }
}

void sensor_metrics_write(FILE *out, const struct model *model)
{
    exposition_family(out, "hw_gpu_info", "gauge", "A device, whether or not it has readings.");
    for (size_t i = 0; i < model->devices.count; i++)
        write_info(out, model->devices.all[i]);

    for (const struct family *family = families; family < families + LENGTH(families); family++) {
        exposition_family(out, family->name, family->type, family->help);
        for (size_t i = 0; i < model->devices.count; i++)
            write_readings(out, family, model->devices.all[i]);
    }
}
