#include "daemon/monitor/sampling.h"

#include <stdlib.h>

#include "daemon/ipc/channel.h"
#include "daemon/ipc/worker.pb-c.h"
#include "daemon/log/log.h"
#include "daemon/monitor/process_list.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

struct sampled_device {
    struct backend_sensors *sensors; /* NULL for a device that has none */
    struct reading_messages readings;
    Xpud__DeviceSample message;
};

struct sampling {
    const struct backend *backend;
    struct sampled_device *devices;
    Xpud__DeviceSample **messages;
    size_t count;
};

static bool open_sensors(struct sampling *sampling, char *const *uuids, struct failure *failure)
{
    bool any = false;
    for (size_t i = 0; i < sampling->count; i++) {
        struct sampled_device *device = &sampling->devices[i];
        uint8_t uuid[UUID_BYTES];
        if (text_parse_uuid_prefix(uuids[i], uuid) != 2 * UUID_BYTES)
            return fail(failure, INVALID_ARGUMENT, "'%s' is not a UUID", uuids[i]);
        device->sensors = sampling->backend->sensors_open(uuid, failure);
        any |= device->sensors != NULL;
        xpud__device_sample__init(&device->message);
        device->message.readings = device->readings.list;
        sampling->messages[i] = &device->message;
    }
    for (size_t i = 0; any && i < sampling->count; i++) {
        if (!sampling->devices[i].sensors)
            log_info("device %s has no sensors", uuids[i]);
    }
    return any;
}

static enum wire_result send_sample(const struct sampling *sampling, uint64_t number,
                                    struct failure *failure)
{
    static struct driver_processes processes;
    uint64_t before_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (size_t i = 0; i < sampling->count; i++) {
        struct sampled_device *device = &sampling->devices[i];
        struct readings readings = {0};
        if (device->sensors)
            sampling->backend->sensors_read(device->sensors, &readings);
        device->message.n_readings = readings_to_messages(&readings, &device->readings);
        if (device->sensors &&
            sampling->backend->sensors_list_processes(device->sensors, &processes))
            process_list_fill(&device->message, &processes);
    }
    Xpud__Sample sample = XPUD__SAMPLE__INIT;
    sample.number = number;
    sample.n_devices = sampling->count;
    sample.devices = sampling->messages;
    sample.cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before_ns;
    enum wire_result result = wire_send(CHILD_SOCKET_FD, &sample.base, NULL, 0, failure);
    for (size_t i = 0; i < sampling->count; i++)
        process_list_clear(sampling->messages[i]);
    return result;
}

static bool answer_requests(const struct sampling *sampling, struct failure *failure)
{
    static const struct wire_format format = {.type = &xpud__take_sample__descriptor};
    enum wire_result result = WIRE_OK;
    while (result == WIRE_OK) {
        void *request;
        struct fd_list fds;
        result = wire_receive(CHILD_SOCKET_FD, &format, &request, &fds, failure);
        if (result != WIRE_OK)
            break;
        fd_list_close(&fds);
        result = send_sample(sampling, ((Xpud__TakeSample *)request)->number, failure);
        message_free(request);
    }
    return result != WIRE_FAILED;
}

bool sampling_serve(const struct backend *backend, char *const *uuids, size_t count,
                    struct failure *failure)
{
    struct sampling sampling = {
        .backend = backend,
        .devices = calloc(count, sizeof(struct sampled_device)),
        .messages = calloc(count, sizeof(Xpud__DeviceSample *)),
        .count = count,
    };
    bool ok = ((sampling.devices && sampling.messages) || fail_no_memory(failure)) &&
              open_sensors(&sampling, uuids, failure) && answer_requests(&sampling, failure);
    for (size_t i = 0; sampling.devices && i < count; i++)
        backend->sensors_close(sampling.devices[i].sensors);
    free(sampling.devices);
    free(sampling.messages);
    return ok;
}
