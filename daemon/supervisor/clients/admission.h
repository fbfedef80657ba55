/*
 * Whether there is room for another connection. A connection counts against its tenant from the
 * moment it is accepted, whether or not it ever says hello.
 */
#pragma once

#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/tenants/tenant.h"

/* Checks a connection whose tenant is not known yet. Looking up a new user can take a while. */
bool admission_check_arrival(const struct client *client, struct failure *failure);

bool admission_check_tenant(const struct client *client, const struct tenant *tenant,
                            struct failure *failure);
