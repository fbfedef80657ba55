#include "daemon/supervisor/viewer.h"

struct viewer viewer_of_client(const struct client *client)
{
    return (struct viewer){client_is_administrator(client), client->tenant};
}

bool viewer_may_see(const struct viewer *viewer, const struct tenant *tenant)
{
    return viewer->sees_all || viewer->tenant == tenant;
}

const struct tenant_key *viewer_key(const struct viewer *viewer, struct tenant_key *key)
{
    const struct tenant *tenant = viewer->tenant;
    *key =
        (struct tenant_key){tenant ? tenant->name : "", tenant ? tenant->owner : TENANT_NO_OWNER};
    return viewer->sees_all ? NULL : key;
}
