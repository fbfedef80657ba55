#include "daemon/supervisor/tenants/seats.h"

bool tenant_add_seat(struct tenant *tenant, struct device *device, int fds[TURN_FD_COUNT],
                     struct failure *failure)
{
    const uint32_t index = device->description.index;
    struct share *share = &tenant->shares[index];
    if (!device->arbiter && !(device->arbiter = arbiter_new(failure)))
        return false;
    if (!share->turns && tenant->counterpart)
        share->turns = tenant->counterpart->shares[index].turns;
    if (!share->turns) {
        share->turns = arbiter_add_tenant(device->arbiter, tenant->limits->turns, failure);
        share->reports_turns = share->turns != NULL;
    }
    return share->turns && arbiter_add_seat(share->turns, fds, failure);
}
