#include "daemon/supervisor/requests/handle_buffer.h"

#include <stdlib.h>

#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/memory/buffer.h"
#include "daemon/supervisor/memory/context_slabs.h"
#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/requests/handle_memory.h"
#include "daemon/supervisor/tenants/tenant.h"

#define FIRST_VERSION_WITH_OFFSETS 3

bool handle_publish_buffer(struct request *request, struct failure *failure)
{
    const Xpud__PublishBuffer *publish = request->message->publish_buffer;
    if (!request_find_context(request, publish->context, failure))
        return false;
    struct slab *slab = context_find_slab(request->context, publish->address, failure);
    if (!slab || !buffer_publish(slab_origin(slab), publish,
                                 publish->persistent ? NULL : request->context, failure))
        return false;
    request_succeed(request);
    return true;
}

bool handle_open_buffer(struct request *request, struct failure *failure)
{
    const Xpud__OpenBuffer *open = request->message->open_buffer;
    if (!request_use_context(request, open->context, failure))
        return false;
    const struct named_buffer *buffer = buffer_find(request->client->tenant, open->name, failure);
    if (!buffer)
        return false;
    uint32_t device = buffer->slab->worker->device->description.index;
    if (buffer->slab->worker->device != request->context->worker->device)
        return fail(failure, INVALID_ARGUMENT,
                    "the buffer '%s' is on device %u, not this context's", buffer->name, device);
    if (buffer->offset > 0 && request->client->protocol_version < FIRST_VERSION_WITH_OFFSETS)
        return fail(failure, UNSUPPORTED, "the buffer '%s' needs libxpud 0.3.0 or later",
                    buffer->name);
    request->grant.buffer_size = buffer->size;
    request->grant.buffer_offset = buffer->offset;
    slab_acquire_existing(request->context->worker, buffer->slab, answer_with_slab, request);
    return true;
}

bool handle_remove_buffer(struct request *request, struct failure *failure)
{
    const Xpud__RemoveBuffer *message = request->message->remove_buffer;
    struct tenant *tenant = client_find_tenant(request->client, message->tenant,
                                               "remove another tenant's buffer", failure);
    struct named_buffer *buffer = tenant ? buffer_find(tenant, message->name, failure) : NULL;
    if (!buffer)
        return false;
    buffer_remove(buffer);
    request_succeed(request);
    return true;
}

static void describe(struct named_buffer *buffer, Xpud__BufferStatus *row)
{
    const struct slab *slab = buffer->slab;
    xpud__buffer_status__init(row);
    row->name = buffer->name;
    row->tenant = slab->worker->tenant->name;
    row->device = slab->worker->device->description.index;
    row->kind = slab->spec.kind;
    row->size = buffer->size;
    row->persistent = !buffer->maker;
    row->users = (uint32_t)(slab->holders - slab->names);
    row->published_ns = buffer->published_ns;
}

bool handle_list_buffers(struct request *request, struct failure *failure)
{
    const struct client *asker = request->client;
    size_t count = 0;
    list_for_each (tenant, &request->model->tenants.all, struct tenant, link)
        count += list_length(&tenant->buffers);
    Xpud__BufferList list = XPUD__BUFFER_LIST__INIT;
    list.buffers = reply_rows_new(count, sizeof(Xpud__BufferStatus));
    if (!list.buffers)
        return fail_no_memory(failure);

    list_for_each (tenant, &request->model->tenants.all, struct tenant, link) {
        if (!client_may_see(asker, tenant))
            continue;
        list_for_each (buffer, &tenant->buffers, struct named_buffer, link)
            describe(buffer, list.buffers[list.n_buffers++]);
    }
    Xpud__Reply reply = XPUD__REPLY__INIT;
    reply.body_case = XPUD__REPLY__BODY_BUFFERS;
    reply.buffers = &list;
    request_reply(request, &reply, -1);
    free(list.buffers);
    return true;
}
