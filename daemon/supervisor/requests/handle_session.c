#include "daemon/supervisor/requests/handle_session.h"

#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/lifecycle/context_close.h"
#include "daemon/supervisor/lifecycle/placement.h"
#include "daemon/supervisor/lifecycle/worker_process.h"
#include "daemon/supervisor/memory/ledger.h"
#include "daemon/supervisor/model/model.h"
#include "daemon/supervisor/report/device_view.h"
#include "daemon/supervisor/requests/reclaim.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker.h"

bool handle_hello(struct request *request, struct failure *failure)
{
    struct client *client = request->client;
    const Xpud__Hello *hello = request->message->hello;
    if (hello->protocol_version == 0)
        return fail(failure, PROTOCOL, "hello must give a protocol version; this daemon speaks %d",
                    PROTOCOL_VERSION);
    if (!client_limits_init(&client->limits, hello->limits, client->tenant,
                            client_process_key(client), failure))
        return false;
    text_copy(client->program, sizeof client->program, hello->program);
    client->greeted = true;
    client->protocol_version = MIN(hello->protocol_version, PROTOCOL_VERSION);

    Xpud__Welcome welcome = XPUD__WELCOME__INIT;
    welcome.protocol_version = client->protocol_version;
    welcome.version = RELEASE_VERSION;
    welcome.client = client->id;
    welcome.tenant = client->tenant->name;
    Xpud__Reply reply = XPUD__REPLY__INIT;
    reply.body_case = XPUD__REPLY__BODY_WELCOME;
    reply.welcome = &welcome;
    request_reply(request, &reply, -1);
    return true;
}

static void reply_with_devices(struct request *request, Xpud__Device **devices)
{
    Xpud__DeviceList list = XPUD__DEVICE_LIST__INIT;
    list.n_devices = request->model->devices.count;
    list.devices = devices;
    Xpud__Reply reply = XPUD__REPLY__INIT;
    reply.body_case = XPUD__REPLY__BODY_DEVICES;
    reply.devices = &list;
    request_reply(request, &reply, -1);
}

bool handle_list_devices(struct request *request, UNUSED struct failure *failure)
{
    Xpud__Device *devices[MAX_DEVICES];
    device_list_all(request->model, request->client, devices);
    reply_with_devices(request, devices);
    return true;
}

bool handle_list_device_usage(struct request *request, UNUSED struct failure *failure)
{
    struct model *model = request->model;
    const struct tenant *tenant = request->client->tenant;
    Xpud__Device *devices[MAX_DEVICES];
    device_describe_all(model, request->client, devices);
    for (size_t i = 0; i < model->devices.count; i++) {
        const struct device *device = model->devices.all[i];
        if (!device_set_contains(&tenant->limits->devices, devices[i]))
            continue;
        uint64_t unused_bytes = reclaim_count_unused(&model->workers, device, tenant);
        uint64_t free_bytes =
            MIN(ledger_free_bytes(&model->workers, device, tenant, unused_bytes),
                reclaim_count_budget_room(request->client, &model->workers, device));
        devices[i]->free_bytes = MIN(free_bytes, devices[i]->properties->global_mem_size);
    }
    reply_with_devices(request, devices);
    return true;
}

static void on_context_opened(struct call *call, const struct answer *answer)
{
    struct request *request = CONTAINER_OF(call, struct request, call);
    if (answer->failure) {
        context_close(request->context, false);
        request_fail(request, answer->failure);
        return;
    }
    Xpud__ContextHandle handle = XPUD__CONTEXT_HANDLE__INIT;
    handle.context = request->context->id;
    Xpud__Reply reply = XPUD__REPLY__INIT;
    reply.body_case = XPUD__REPLY__BODY_CONTEXT;
    reply.context = &handle;
    request_reply(request, &reply, -1);
}

bool handle_open_context(struct request *request, struct failure *failure)
{
    struct client *client = request->client;
    struct model *model = request->model;
    uint32_t index = request->message->open_context->device;
    if (index >= model->devices.count)
        return fail(failure, NO_DEVICE, "there is no device %u; the daemon has %zu", index,
                    model->devices.count);
    struct device *device = model->devices.all[index];
    if (!tenant_check_device(client->tenant, &device->description, failure))
        return false;

    struct worker *worker = placement_choose(&model->workers, device, client,
                                             request->message->open_context->own_worker, failure);
    if (!worker || !worker_ensure_running(worker, failure))
        return false;
    struct context *context = context_open(client, worker, failure);
    if (!context)
        return false;
    request->context = context_ref(context);
    context_send_open(context, &request->call, on_context_opened);
    return true;
}

bool handle_close_context(struct request *request, struct failure *failure)
{
    if (!request_find_context(request, request->message->close_context->context, failure))
        return false;
    context_close(request->context, false);
    request_succeed(request);
    return true;
}
