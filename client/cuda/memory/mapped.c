/*
 * Memory that the program creates and maps by itself. It belongs to no context, and lasts until its
 * handle is released and its last mapping has gone, in either order.
 */
#include "client/cuda/driver/driver.h"
#include "client/cuda/memory/holding.h"
#include "client/cuda/session/account.h"
#include "client/cuda/session/connection.h"

enum cu_result cuMemCreate(uint64_t *handle, size_t bytes, const struct cu_placement *placement,
                           uint64_t flags)
{
    bool on_device = placement && placement->location.type == CU_LOCATION_DEVICE;
    struct device *device = on_device ? device_get(placement->location.device) : NULL;
    if (device && !account_has_context(device))
        connection_renew();
    struct holding *holding;
    enum cu_result result = holding_new(device, NULL, bytes, &holding);
    if (result == CU_OK)
        result = driver.cuMemCreate(handle, bytes, placement, flags);
    return holding_end_allocation(holding, result, KEY_HANDLE, handle);
}

enum cu_result cuMemRetainAllocationHandle(uint64_t *handle, void *address)
{
    enum cu_result result = driver.cuMemRetainAllocationHandle(handle, address);
    if (result == CU_OK)
        holding_add_key(holding_find_around(KEY_MAPPING, (uintptr_t)address), KEY_HANDLE, *handle);
    return result;
}

enum cu_result cuMemRelease(uint64_t handle)
{
    struct holding *holding = holding_take(KEY_HANDLE, handle);
    return holding_end_free(holding, driver.cuMemRelease(handle), KEY_HANDLE, handle);
}

enum cu_result cuMemMap(uint64_t address, size_t bytes, size_t offset, uint64_t handle,
                        uint64_t flags)
{
    enum cu_result result = driver.cuMemMap(address, bytes, offset, handle, flags);
    if (result == CU_OK)
        holding_add_key(holding_find(KEY_HANDLE, handle), KEY_MAPPING, address);
    return result;
}

/* One call may unmap several mappings. The addresses stay reserved, so nobody else maps there. */
enum cu_result cuMemUnmap(uint64_t address, size_t bytes)
{
    enum cu_result result = driver.cuMemUnmap(address, bytes);
    if (result != CU_OK || !device_any_known())
        return result;
    uint64_t start;
    account_lock();
    while (holding_find_mapping(address, bytes, &start))
        holding_release(holding_take(KEY_MAPPING, start));
    account_unlock();
    return CU_OK;
}

enum cu_result cuMemExportToShareableHandle(void *shared, uint64_t handle, int type, uint64_t flags)
{
    enum cu_result result = driver.cuMemExportToShareableHandle(shared, handle, type, flags);
    struct holding *holding = result == CU_OK ? holding_find(KEY_HANDLE, handle) : NULL;
    holding_bind(holding, BOND_SHARED);
    holding_release(holding);
    return result;
}

enum cu_result cuMemImportFromShareableHandle(uint64_t *handle, void *shared, int type)
{
    enum cu_result result = driver.cuMemImportFromShareableHandle(handle, shared, type);
    if (result != CU_OK)
        return result;
    struct holding *holding = holding_find(KEY_HANDLE, *handle);
    if (!holding)
        holding_new(NULL, NULL, 0, &holding);
    holding_bind(holding, BOND_SHARED);
    holding_add_key(holding, KEY_HANDLE, *handle);
    return CU_OK;
}
