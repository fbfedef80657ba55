/* Brings a tenant's processes into a device's turns; see daemon/supervisor/turns/. */
#pragma once

#include "daemon/supervisor/tenants/tenant.h"

/* Makes a seat for one process, as arbiter_add_seat does. A tenant and its counterpart are one. */
bool tenant_add_seat(struct tenant *tenant, struct device *device, int fds[TURN_FD_COUNT],
                     struct failure *failure);
