#include "client/level_zero/device/discovery.h"

#include <stdlib.h>

#include "client/level_zero/base/lock.h"
#include "proto/base/util.h"

/*
 * Guarded by records_lock. Threads that race each ask the daemon, and all but one throw the answer
 * away.
 */
static struct device_list *found;
static xpud_connection *current; /* that of `found`, until it breaks or is full */

static void add_device(struct device_list *list, const xpud_device_info *info)
{
    if (!info->properties->is_available)
        return;
    ze_device_handle_t device = &list->devices[list->count++];
    handle_init(&device->handle, HANDLE_DEVICE, NULL);
    handle_init(&device->driver.handle, HANDLE_DRIVER, NULL);
    device->driver.device = device;
    device->info = info;
    for (enum sensor_kind kind = 0; kind < SENSOR_KIND_COUNT; kind++) {
        device->sensors[kind] = (struct sensor){.device = device, .kind = kind};
        handle_init(&device->sensors[kind].handle, HANDLE_SENSOR, NULL);
    }
}

/*
 * Lists the device that $XPUD_DEVICE names, or else the default and the other whole GPUs. The CPU
 * is never listed beside a GPU, since programs would take it for a GPU and give it equal work.
 */
static struct device_list *list_devices(const xpud_connection *connection, uint32_t preferred)
{
    uint32_t count = xpud_device_count(connection);
    struct device_list *list = calloc(1, sizeof *list + count * sizeof *list->devices);
    if (!list) {
        result_no_memory();
        return NULL;
    }
    const xpud_device_info *info;
    if (xpud_device_get_info(connection, preferred, &info) == XPUD_OK)
        add_device(list, info);
    const char *selector = secure_getenv("XPUD_DEVICE");
    bool only_preferred = selector && selector[0];
    for (uint32_t i = 0; i < count && !only_preferred; i++) {
        if (i != preferred && xpud_device_get_info(connection, i, &info) == XPUD_OK &&
            info->is_gpu && info->parent == XPUD_NO_PARENT)
            add_device(list, info);
    }
    if (list->count > 0)
        return list;
    result_fail(ZE_RESULT_ERROR_UNINITIALIZED,
                "no device is available to this user; xpuctl status says why");
    free(list);
    return NULL;
}

struct device_list *discovery_get_devices(void)
{
    records_lock();
    struct device_list *known = found;
    records_unlock();
    if (known)
        return known;

    xpud_connection *connection;
    uint32_t preferred;
    struct device_list *list = NULL;
    if (xpud_connect(NULL, &connection) == XPUD_OK &&
        xpud_device_find(connection, NULL, &preferred) == XPUD_OK)
        list = list_devices(connection, preferred);
    else
        result_fail(ZE_RESULT_ERROR_UNINITIALIZED, "%s", xpud_last_error());

    records_lock();
    if (list && !found) {
        found = list;
        list = NULL;
        found->connection = xpud_connection_retain(connection);
        current = xpud_connection_retain(connection);
    }
    known = found;
    records_unlock();
    free(list);
    xpud_disconnect(connection);
    return known;
}

static xpud_status ask_on(xpud_connection *connection, ze_device_handle_t device,
                          discovery_request_fn *request, void *data)
{
    uint32_t index;
    xpud_status status = xpud_device_find_uuid(connection, &device->info->uuid, &index);
    return status == XPUD_OK ? request(connection, index, data) : status;
}

static void replace_connection(xpud_connection *connection)
{
    records_lock();
    xpud_connection *broken = current;
    current = xpud_connection_retain(connection);
    records_unlock();
    xpud_disconnect(broken);
}

xpud_status discovery_ask(ze_device_handle_t device, discovery_request_fn *request, void *data)
{
    records_lock();
    xpud_connection *connection = xpud_connection_retain(current);
    records_unlock();
    xpud_status status = ask_on(connection, device, request, data);
    xpud_disconnect(connection);
    if (status != XPUD_ERROR_DISCONNECTED && status != XPUD_ERROR_LIMIT)
        return status;

    status = xpud_connect(NULL, &connection);
    if (status != XPUD_OK)
        return status;
    replace_connection(connection);
    status = ask_on(connection, device, request, data);
    xpud_disconnect(connection);
    return status;
}

static xpud_status ask_for_usage(xpud_connection *connection, uint32_t index, void *usage)
{
    return xpud_device_get_usage(connection, index, usage);
}

ze_result_t discovery_get_usage(ze_device_handle_t device, xpud_device_usage *usage)
{
    *usage = (xpud_device_usage){.struct_size = sizeof *usage};
    return result_from_status(discovery_ask(device, ask_for_usage, usage));
}
