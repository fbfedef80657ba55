#include "daemon/supervisor/clients/admission.h"

#include <inttypes.h>

#include "daemon/supervisor/tenants/descriptors.h"
#include "daemon/supervisor/tenants/reserve.h"

/* These connections are granted even past LIMIT_CLIENTS, so that an administrator can kick. */
#define GUARANTEED_CONNECTIONS 4
#define ADMINISTRATOR_CONNECTIONS 64

/* `held` does not count this connection. */
static bool check_room(const struct client *client, uint64_t held, struct failure *failure)
{
    if (held < GUARANTEED_CONNECTIONS)
        return descriptors_check_reserve(0, failure);
    uint64_t used = client->table->count - 1;
    if (!reserve_allows(held, used, LIMIT_CLIENTS))
        return fail(failure, LIMIT,
                    "it has %" PRIu64 " connections of its limit of %d, and keeps the rest for "
                    "tenants that have few; this one has %" PRIu64,
                    used, LIMIT_CLIENTS, held);
    return descriptors_check_reserve(held, failure);
}

static bool is_privileged(const struct client *client, uint64_t held)
{
    return held < ADMINISTRATOR_CONNECTIONS && client_is_administrator(client);
}

/* The user's other connections that wait for their tenant. */
static uint64_t count_arrivals(const struct client *client)
{
    uint64_t count = 0;
    list_for_each (other, &client->table->arrivals, struct client, arrival_link)
        count += other->peer.credentials.uid == client->peer.credentials.uid;
    return count;
}

bool admission_check_arrival(const struct client *client, struct failure *failure)
{
    uint64_t held = count_arrivals(client);
    return is_privileged(client, held) || check_room(client, held, failure);
}

bool admission_check_tenant(const struct client *client, const struct tenant *tenant,
                            struct failure *failure)
{
    uint64_t held = tenant->usage[QUOTA_CLIENTS];
    return tenant_check_quota(tenant, QUOTA_CLIENTS, failure) &&
           (is_privileged(client, held) ||
            (check_room(client, held, failure) && descriptors_check_share(tenant, failure)));
}
