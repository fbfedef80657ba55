#include "client/cuda/memory/cached.h"

#include "client/cuda/driver/driver.h"
#include "client/cuda/session/account.h"

static void recount(struct device *device, bool trim)
{
    account_lock();
    int mode = driver_relax();
    pools_recount(device, trim);
    graphs_recount(device, trim);
    driver_restore_mode(mode);
    account_unlock();
}

void cached_recount(struct device *device)
{
    recount(device, false);
}

enum cu_result cached_charge(struct device *device, uint64_t bytes)
{
    enum cu_result result = account_charge(device, bytes);
    if (result != CU_OUT_OF_MEMORY)
        return result;
    recount(device, true);
    return account_charge(device, bytes);
}

void cached_set_charge(struct device *device, uint64_t *charged_bytes, uint64_t bytes)
{
    if (bytes > *charged_bytes)
        account_charge_held(device, bytes - *charged_bytes);
    else if (bytes < *charged_bytes)
        account_refund(device, *charged_bytes - bytes);
    *charged_bytes = bytes;
}
