#include "client/lib/connection/connection.h"

#include <stdlib.h>

#include "client/lib/base/error.h"
#include "proto/base/file.h"

static bool connect_and_list_devices(xpud_connection *connection, const char *socket_path,
                                     struct failure *failure)
{
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    struct link_call call = {.request = XPUD__REQUEST__INIT, .expect = XPUD__REPLY__BODY_DEVICES};
    call.request.body_case = XPUD__REQUEST__BODY_LIST_DEVICES;
    call.request.list_devices = &empty;
    connection->link = link_open_and_call(socket_path, &call, failure);
    connection->device_reply = call.reply;
    call.reply = NULL;
    link_call_fini(&call);
    if (!connection->link)
        return false;

    const Xpud__DeviceList *list = connection->device_reply->devices;
    connection->devices = calloc(list->n_devices + 1, sizeof *connection->devices);
    if (!connection->devices)
        return fail_no_memory(failure);
    connection->device_count = (uint32_t)list->n_devices;
    for (uint32_t i = 0; i < connection->device_count; i++) {
        if (!listed_device_init(&connection->devices[i], list, i, failure))
            return false;
    }
    return true;
}

xpud_status xpud_connect(const char *socket_path, xpud_connection **connection)
{
    if (!connection)
        return error_null();
    struct failure failure;
    xpud_connection *made = calloc(1, sizeof *made);
    *connection = NULL;
    if (!made)
        return error_unless(fail_no_memory(&failure), &failure);
    made->refs = 1;
    if (!connect_and_list_devices(made, socket_path, &failure)) {
        xpud_disconnect(made);
        return error_report(&failure);
    }
    *connection = made;
    return XPUD_OK;
}

xpud_connection *xpud_connection_retain(xpud_connection *connection)
{
    if (connection)
        atomic_fetch_add(&connection->refs, 1);
    return connection;
}

void xpud_disconnect(xpud_connection *connection)
{
    if (!connection || atomic_fetch_sub(&connection->refs, 1) > 1)
        return;
    link_close(connection->link);
    message_free(connection->device_reply);
    free(connection->devices);
    free(connection);
}

bool connection_is_inherited(const xpud_connection *connection)
{
    struct failure ignored;
    return !link_check_owner(connection->link, &ignored);
}

const struct listed_device *connection_get_device(const xpud_connection *connection, uint32_t index,
                                                  struct failure *failure)
{
    if (index < connection->device_count)
        return &connection->devices[index];
    fail(failure, NO_DEVICE, "there is no device %u; the daemon has %u", index,
         connection->device_count);
    return NULL;
}

uint32_t xpud_device_count(const xpud_connection *connection)
{
    return connection ? connection->device_count : 0;
}

xpud_status xpud_device_get_info(const xpud_connection *connection, uint32_t index,
                                 const xpud_device_info **info)
{
    if (!connection || !info)
        return error_null();
    struct failure failure;
    const struct listed_device *device = connection_get_device(connection, index, &failure);
    *info = device ? &device->info : NULL;
    return error_unless(device, &failure);
}
