#include "daemon/supervisor/requests/handle_kick.h"

#include <inttypes.h>
#include <stdlib.h>

static void kick(struct client *client, const struct client *asker)
{
    struct failure why;
    fail(&why, DISCONNECTED, "this client was kicked by user %u", asker->peer.credentials.uid);
    client_close(client, &why);
}

/* Another tenant's client looks like none at all, so that ids tell nothing. */
static bool kick_one(struct request *request, uint64_t id, struct failure *failure)
{
    list_for_each (client, &request->model->clients.all, struct client, link) {
        if (client->id != id || !client_may_see(request->client, client->tenant))
            continue;
        kick(client, request->client);
        request_succeed(request);
        return true;
    }
    return fail(failure, NOT_FOUND, "there is no client %" PRIu64 " that this user may kick", id);
}

static bool kick_tenant(struct request *request, const char *name, struct failure *failure)
{
    struct model *model = request->model;
    if (!client_check_tenant_name(request->client, name, "kick another tenant", failure))
        return false;
    Xpud__Kicked kicked = XPUD__KICKED__INIT;
    kicked.clients = calloc(model->clients.count + 1, sizeof *kicked.clients);
    if (!kicked.clients)
        return fail_no_memory(failure);
    const struct tenant *tenant = tenant_find_named(&model->tenants, name);
    list_for_each (client, &model->clients.all, struct client, link) {
        if (!tenant || client->tenant != tenant || client == request->client)
            continue;
        kicked.clients[kicked.n_clients++] = client->id;
        kick(client, request->client);
    }
    Xpud__Reply reply = XPUD__REPLY__INIT;
    reply.body_case = XPUD__REPLY__BODY_KICKED;
    reply.kicked = &kicked;
    request_reply(request, &reply, -1);
    free(kicked.clients);
    return true;
}

bool handle_kick(struct request *request, struct failure *failure)
{
    const Xpud__Kick *message = request->message->kick;
    if (!message->tenant[0])
        return kick_one(request, message->client, failure);
    if (message->client)
        return fail(failure, INVALID_ARGUMENT, "a kick names a client or a tenant, not both");
    return kick_tenant(request, message->tenant, failure);
}
