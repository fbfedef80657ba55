/* What somebody who asks for the status, the metrics or the health may see of the tenants. */
#pragma once

#include "daemon/store/store.h"
#include "daemon/supervisor/client.h"

struct viewer {
    bool sees_all;
    const struct tenant *tenant; /* its own; NULL if it has none */
};

struct viewer viewer_of_client(const struct client *client);

bool viewer_may_see(const struct viewer *viewer, const struct tenant *tenant);

/* For the store: fills and returns `key`, or returns NULL if the viewer sees all. */
const struct tenant_key *viewer_key(const struct viewer *viewer, struct tenant_key *key);
