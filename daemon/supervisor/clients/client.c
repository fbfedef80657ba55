#include "daemon/supervisor/clients/client.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/log/log.h"
#include "daemon/supervisor/clients/admission.h"
#include "daemon/supervisor/tenants/descriptors.h"
#include "daemon/telemetry/registry.h"

void client_table_init(struct client_table *table, struct tenant_table *tenants,
                       const struct client_events *events, void *owner)
{
    *table = (struct client_table){
        .services = tenants->services, .tenants = tenants, .events = events, .owner = owner};
    list_init(&table->all);
    list_init(&table->arrivals);
}

static void on_request(void *owner, void *message, struct fd_list *fds)
{
    struct client *client = owner;
    struct failure ignored;
    /* Any request can bring a descriptor. One that needs it is refused for the same reason. */
    bool has_room = fds->count > 0 && descriptors_check_share(client->tenant, &ignored);
    client->table->events->request_received(client->table->owner, client, message,
                                            has_room ? fd_list_take(fds, 0) : -1);
}

static void on_closed(void *owner, const struct failure *why)
{
    client_close(owner, why);
}

static const struct channel_ops channel_ops = {
    .format = {.type = &xpud__request__descriptor},
    .max_waiting = LIMIT_QUEUED_REPLIES,
    .received = on_request,
    .closed = on_closed,
};

/* Tells the client why its connection is ending, in a reply with no id. */
static void send_close_reason(struct channel *channel, const struct failure *why)
{
    Xpud__Failure message = failure_to_message(why);
    Xpud__Reply reply = XPUD__REPLY__INIT;
    reply.failure = &message;
    channel_send(channel, &reply.base, NULL, 0);
}

static void on_tenant_found(void *data, struct tenant *tenant, const struct failure *failure)
{
    struct client *client = data;
    struct failure refusal;
    list_remove(&client->arrival_link);
    if (failure || !admission_check_tenant(client, tenant, &refusal)) {
        client_close(client, failure ? failure : &refusal);
    } else if (client->channel) {
        client->tenant = tenant;
        tenant->usage[QUOTA_CLIENTS]++;
        channel_set_paused(client->channel, false);
    }
    client_unref(client); // NOLINT(clang-analyzer-unix.Malloc): the look-up holds this reference
}

static void admit(struct client *client)
{
    struct client_table *table = client->table;
    const struct peer *peer = &client->peer;
    struct failure failure;
    if (!access_check_connect(client->services, peer, &failure) ||
        !admission_check_arrival(client, &failure)) {
        client_close(client, &failure);
        return;
    }
    channel_set_paused(client->channel, true);
    list_append(&table->arrivals, &client->arrival_link);
    tenant_look_up(table->tenants, &peer->credentials, peer->socket_kind == SOCKET_KIND_CONTAINER,
                   on_tenant_found, client_ref(client));
}

void client_accept(struct client_table *table, int fd, enum socket_kind socket_kind)
{
    struct failure failure;
    struct client *client = calloc(1, sizeof *client);
    if (client ? peer_init(&client->peer, fd, socket_kind, &failure) : fail_no_memory(&failure))
        client->channel =
            channel_new(&table->services->loop, take_fd(&fd), &channel_ops, client, &failure);
    if (!client || !client->channel) {
        log_warning("cannot accept a client: %s", failure.message);
        close_fd(&fd);
        if (client)
            peer_fini(&client->peer);
        free(client);
        return;
    }
    client->services = table->services;
    client->table = table;
    client->refs = 1;
    client->connected_ns = (int64_t)unix_ns();
    client->id = ++table->last_id;
    list_append(&table->all, &client->link);
    table->count++;
    admit(client);
}

/* A program can have itself dropped as often as it likes, so these lines are limited too. */
static void log_drop(const struct client *client, const struct failure *why)
{
    struct log_rate_limit *allowance =
        client->tenant ? &client->tenant->log.dropped_clients : &client->table->dropped_arrivals;
    if (!log_rate_limit_take(allowance, strlen(why->message), monotonic_ns()))
        return;
    const struct log_subject subject = client_subject(client, why);
    if (allowance->left_out > 0)
        log_about(LOG_LEVEL_WARNING, (struct log_subject){.tenant = subject.tenant},
                  "left out %" PRIu64 " lines about dropped clients", allowance->left_out);
    allowance->left_out = 0;
    log_about(LOG_LEVEL_WARNING, subject, "dropped client %" PRIu64 " (pid %d): %s", client->id,
              client->peer.pid, why->message);
}

void client_close(struct client *client, const struct failure *why)
{
    if (!client->channel) // NOLINT(clang-analyzer-unix.Malloc): a closed client is in no list
        return;
    if (why) {
        log_drop(client, why);
        registry_add_refusal(client->services->registry, REFUSED_CONNECTION, why->code);
        send_close_reason(client->channel, why);
        /* A child that is being started may have a copy of the socket, and keep it open. */
        channel_stop_sending(client->channel);
    }
    channel_free(client->channel);
    client->channel = NULL;
    list_remove(&client->link);
    client->table->count--;
    if (client->tenant)
        client->tenant->usage[QUOTA_CLIENTS]--;

    client->table->events->closed(client, why != NULL);
    client_unref(client);
}

void client_close_all(struct client_table *table)
{
    while (!list_is_empty(&table->all))
        client_close(CONTAINER_OF(table->all.next, struct client, link), NULL);
}

struct client *client_ref(struct client *client)
{
    client->refs++;
    return client;
}

void client_unref(struct client *client)
{
    if (--client->refs > 0)
        return;
    map_fini(&client->contexts);
    client_limits_fini(&client->limits);
    peer_fini(&client->peer);
    free(client);
}

static void update_reading(struct client *client)
{
    if (client->channel)
        channel_set_paused(client->channel, client->pending_requests >= LIMIT_PENDING_REQUESTS);
}

void client_begin_request(struct client *client)
{
    client_ref(client)->pending_requests++;
    update_reading(client);
}

void client_end_request(struct client *client)
{
    client->pending_requests--;
    update_reading(client);
    client_unref(client);
}

/* The kernel gives a pid of 0 for a process outside the daemon's namespace. */
uint64_t client_process_key(const struct client *client)
{
    return client->peer.pid ? (uint64_t)client->peer.pid : UINT32_MAX + client->id;
}

bool client_is_administrator(const struct client *client)
{
    return access_is_administrator(client->services, &client->peer);
}

bool client_may_see(const struct client *client, const struct tenant *tenant)
{
    return tenant == client->tenant || client_is_administrator(client);
}

struct tenant *client_find_tenant(const struct client *client, const char *name, const char *action,
                                  struct failure *failure)
{
    if (!name[0] || strcmp(name, client->tenant->name) == 0)
        return client->tenant;
    if (!client_is_administrator(client)) {
        fail(failure, DENIED, "only an administrator may %s", action);
        return NULL;
    }
    struct tenant *tenant = tenant_find_named(client->table->tenants, name);
    if (!tenant)
        fail(failure, NOT_FOUND, "there is no tenant '%.300s'", name);
    return tenant;
}

bool client_check_tenant_name(const struct client *client, const char *name, const char *action,
                              struct failure *failure)
{
    return client_find_tenant(client, name, action, failure) ||
           (client_is_administrator(client) && config_tenant_named(client->services->config, name));
}

struct job_origin client_job_origin(const struct client *client, const struct device *device)
{
    return (struct job_origin){
        .client = client->id,
        .pid = (uint32_t)client->peer.pid,
        .uid = client->peer.credentials.uid,
        .program = client->program,
        .tenant = client->tenant->name,
        .tenant_owner = client->tenant->owner,
        .device = device->description.index,
        .device_uuid = device->uuid_text.text,
        .device_name = device->description.properties->name,
    };
}

struct log_subject client_subject(const struct client *client, const struct failure *failure)
{
    return (struct log_subject){.tenant = client->tenant ? client->tenant->name : NULL,
                                .client = client->id,
                                .pid = client->peer.pid,
                                .error = failure ? code_name(failure->code) : NULL};
}
