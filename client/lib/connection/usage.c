/* The public function that gives a device's free memory and its sensors' readings. */
#include <math.h>
#include <string.h>

#include "client/lib/base/error.h"
#include "client/lib/base/options.h"
#include "client/lib/connection/connection.h"

static double find_reading(const Xpud__Device *device, Xpud__Sensor sensor, const char *part)
{
    for (size_t i = 0; i < device->n_readings; i++) {
        const Xpud__Reading *reading = device->readings[i];
        if (reading->sensor == sensor && strcmp(reading->part, part) == 0)
            return reading->value;
    }
    return NAN;
}

static bool fill_usage(xpud_device_usage *usage, const Xpud__DeviceList *list, uint32_t index,
                       struct failure *failure)
{
    if (index >= list->n_devices || !list->devices[index]->properties)
        return fail(failure, PROTOCOL, "the daemon did not describe device %u", index);
    const Xpud__Device *device = list->devices[index];
    const xpud_device_usage ours = {
        .memory_bytes = device->properties->global_mem_size,
        .free_bytes = device->free_bytes,
        .sampled_ns = device->sampled_ns,
        .utilization = find_reading(device, XPUD__SENSOR__SENSOR_UTILIZATION, ""),
        .watts = find_reading(device, XPUD__SENSOR__SENSOR_POWER, ""),
        .joules = find_reading(device, XPUD__SENSOR__SENSOR_ENERGY, ""),
        .celsius = find_reading(device, XPUD__SENSOR__SENSOR_TEMPERATURE, "gpu"),
        .memory_celsius = find_reading(device, XPUD__SENSOR__SENSOR_TEMPERATURE, "memory"),
        .hertz = find_reading(device, XPUD__SENSOR__SENSOR_FREQUENCY, "gpu"),
        .memory_hertz = find_reading(device, XPUD__SENSOR__SENSOR_FREQUENCY, "memory"),
    };
    return options_fill(usage, &ours, sizeof ours, failure);
}

xpud_status xpud_device_get_usage(xpud_connection *connection, uint32_t index,
                                  xpud_device_usage *usage)
{
    if (!connection || !usage)
        return error_null();
    struct failure failure;
    if (!connection_get_device(connection, index, &failure))
        return error_report(&failure);
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    struct link_call call = {.request = XPUD__REQUEST__INIT, .expect = XPUD__REPLY__BODY_DEVICES};
    call.request.body_case = XPUD__REQUEST__BODY_LIST_DEVICE_USAGE;
    call.request.list_device_usage = &empty;
    bool ok = link_call(connection->link, &call, &failure) &&
              fill_usage(usage, call.reply->devices, index, &failure);
    link_call_fini(&call);
    return error_unless(ok, &failure);
}
