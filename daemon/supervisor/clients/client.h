/* One connection. Who is at its other end comes from the kernel, never from a message. */
#pragma once

#include "daemon/ipc/channel.h"
#include "daemon/log/log.h"
#include "daemon/supervisor/base/services.h"
#include "daemon/supervisor/clients/access.h"
#include "daemon/supervisor/clients/client_limits.h"
#include "daemon/supervisor/logging/log_rate_limit.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/telemetry/usage.h"

struct client;

/* What a client's connection reports to the layers that serve it. `owner` is the table's. */
struct client_events {
    /* The callee owns `message`, and `fd`, which is -1 if no descriptor came with the request. */
    void (*request_received)(void *owner, struct client *client, Xpud__Request *message, int fd);
    /* The callee closes the client's contexts. `dropped`: the daemon ended the connection. */
    void (*closed)(struct client *client, bool dropped);
};

/* Every open connection. */
struct client_table {
    struct services *services;
    struct tenant_table *tenants;
    const struct client_events *events;
    void *owner;
    struct list all;
    size_t count;
    uint64_t last_id;
    struct list arrivals; /* clients whose tenant is being looked up, even if they have left */
    struct log_rate_limit dropped_arrivals; /* for log lines about dropping such clients */
};

struct client {
    struct services *services;
    struct client_table *table;
    struct list link;
    struct list arrival_link;
    size_t refs; /* its connection, its requests and its contexts */
    uint64_t id;
    struct peer peer;
    struct channel *channel; /* NULL once the connection has closed */

    struct tenant *tenant; /* NULL until the client is admitted; no request is read before that */
    bool greeted;
    uint32_t protocol_version;
    char program[LIMIT_NAME_BYTES + 1];
    struct client_limits limits;
    int64_t connected_ns;
    struct usage usage;
    char last_kernel[LIMIT_READABLE_NAME_BYTES + 1];
    size_t pending_requests;
    struct map contexts;
    struct map programs; /* by device; see programs/program.h */
};

void client_table_init(struct client_table *table, struct tenant_table *tenants,
                       const struct client_events *events, void *owner);

/* Ends every connection, as if its client had left. */
void client_close_all(struct client_table *table);

/* Creates a client for an accepted connection, and takes over `fd`. */
void client_accept(struct client_table *table, int fd, enum socket_kind socket_kind);

/* Ends the connection and its contexts. `why` is NULL if the client left by itself. */
void client_close(struct client *client, const struct failure *why);

struct client *client_ref(struct client *client);
void client_unref(struct client *client);

/* Counts a request in or out, and stops reading from a client that has too many. */
void client_begin_request(struct client *client);
void client_end_request(struct client *client);

/* A number that the connections of one process have in common, and that no other one has. */
uint64_t client_process_key(const struct client *client);

/* Whether the client may see what belongs to `tenant`. */
bool client_may_see(const struct client *client, const struct tenant *tenant);
bool client_is_administrator(const struct client *client);

/*
 * Finds the tenant that a request names, or for an empty name the client's own. Only an
 * administrator may name another, and the refusal says that nobody else may do `action`.
 */
struct tenant *client_find_tenant(const struct client *client, const char *name, const char *action,
                                  struct failure *failure);

/* Checks a name as client_find_tenant does, but also accepts a section that has had no client. */
bool client_check_tenant_name(const struct client *client, const char *name, const char *action,
                              struct failure *failure);

/* Who runs the client's jobs on a device, for the history. It points into both. */
struct job_origin client_job_origin(const struct client *client, const struct device *device);

/* Describes the client for log_about. `failure` may be NULL. */
struct log_subject client_subject(const struct client *client, const struct failure *failure);
