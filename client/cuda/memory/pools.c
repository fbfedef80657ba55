/* Stream-ordered allocation. The account lock guards the table and its pools. */
#include <stdlib.h>

#include "client/cuda/driver/driver.h"
#include "client/cuda/memory/cached.h"
#include "client/cuda/session/account.h"
#include "client/cuda/session/context.h"
#include "proto/base/map.h"
#include "proto/base/util.h"

struct pool {
    struct cu_pool *handle;
    struct device *device; /* NULL if its memory is the host's, or another process's */
    uint64_t charged_bytes;
    bool is_shared;
};

static struct map pools;

/* `device` is used only if the pool is new. NULL if the host has no memory. */
static struct pool *find_or_add(struct cu_pool *handle, struct device *device)
{
    struct pool *pool = map_find(&pools, (uintptr_t)handle);
    if (pool)
        return pool;
    pool = malloc(sizeof *pool);
    if (!pool || !map_insert(&pools, (uintptr_t)handle, pool)) {
        free(pool);
        return NULL;
    }
    *pool = (struct pool){.handle = handle, .device = device};
    return pool;
}

static uint64_t read_bytes(const struct pool *pool, int attribute)
{
    uint64_t bytes;
    return driver.cuMemPoolGetAttribute(pool->handle, attribute, &bytes) == CU_OK ? bytes : 0;
}

static void recount(struct pool *pool)
{
    cached_set_charge(pool->device, &pool->charged_bytes, read_bytes(pool, CU_POOL_RESERVED));
}

void pools_recount(struct device *device, bool trim)
{
    for (size_t i = 0; i < pools.count; i++) {
        struct pool *pool = pools.entries[i].value;
        if (pool->device != device)
            continue;
        if (trim)
            driver.cuMemPoolTrimTo(pool->handle, 0);
        recount(pool);
    }
}

bool pools_any_shared(void)
{
    bool any = false;
    for (size_t i = 0; i < pools.count; i++)
        any |= ((const struct pool *)pools.entries[i].value)->is_shared;
    return any;
}

/* ---- Allocating ---- */

struct order {
    uint64_t *address;
    size_t bytes;
    bool names_pool;
    struct cu_pool *handle;
    struct cu_stream *stream; /* never NULL, so it means the same to either kind of entry point */
};

static enum cu_result place(const struct order *order)
{
    return order->names_pool ? driver.cuMemAllocFromPoolAsync(order->address, order->bytes,
                                                              order->handle, order->stream)
                             : driver.cuMemAllocAsync(order->address, order->bytes, order->stream);
}

static enum cu_result raise_charge(struct pool *pool, uint64_t bytes)
{
    uint64_t more = bytes - MIN(bytes, pool->charged_bytes);
    enum cu_result result = account_charge(pool->device, more);
    if (result == CU_OK)
        pool->charged_bytes += more;
    return result;
}

/* Charges the least that the pool will hold with `bytes` more in use. */
static enum cu_result charge_ahead(struct pool *pool, uint64_t bytes)
{
    if (bytes > LIMIT_PROGRAM_BYTES)
        return CU_OUT_OF_MEMORY;
    uint64_t least = round_up(read_bytes(pool, CU_POOL_USED) + bytes, CACHE_STEP_BYTES);
    enum cu_result result = raise_charge(pool, least);
    if (result != CU_OUT_OF_MEMORY)
        return result;
    pools_recount(pool->device, true);
    graphs_recount(pool->device, true);
    return raise_charge(pool, least);
}

/* A pool whose free memory is in pieces grows by more than was foreseen. */
static enum cu_result charge_afterwards(struct pool *pool, const struct order *order)
{
    enum cu_result result = raise_charge(pool, read_bytes(pool, CU_POOL_RESERVED));
    if (result != CU_OK) {
        driver.cuMemFreeAsync(*order->address, order->stream);
        driver.cuMemPoolTrimTo(pool->handle, 0);
    }
    return result;
}

static enum cu_result allocate_from(struct pool *pool, const struct order *order)
{
    int mode = driver_relax();
    enum cu_result result = charge_ahead(pool, order->bytes);
    if (result == CU_OK)
        result = place(order);
    if (result == CU_OK)
        result = charge_afterwards(pool, order);
    if (result != CU_OK)
        recount(pool);
    driver_restore_mode(mode);
    return result;
}

/* What a capture allocates is charged when its graph is instantiated. */
static enum cu_result allocate(struct order order)
{
    struct device *device = context_device(driver_stream_context(order.stream));
    if (!device || driver_is_capturing(order.stream))
        return place(&order);
    if (!order.names_pool) {
        int mode = driver_relax();
        driver.cuDeviceGetMemPool(&order.handle, device->ordinal);
        driver_restore_mode(mode);
    }
    account_lock();
    struct pool *pool = order.handle ? find_or_add(order.handle, device) : NULL;
    enum cu_result result = pool && pool->device ? allocate_from(pool, &order) : place(&order);
    account_unlock();
    return result;
}

enum cu_result cuMemAllocAsync(uint64_t *address, size_t bytes, struct cu_stream *stream)
{
    return allocate((struct order){address, bytes, false, NULL, driver_usual_stream(stream)});
}

enum cu_result cuMemAllocAsync_ptsz(uint64_t *address, size_t bytes, struct cu_stream *stream)
{
    return allocate((struct order){address, bytes, false, NULL, driver_ptsz_stream(stream)});
}

enum cu_result cuMemAllocFromPoolAsync(uint64_t *address, size_t bytes, struct cu_pool *handle,
                                       struct cu_stream *stream)
{
    return allocate((struct order){address, bytes, true, handle, driver_usual_stream(stream)});
}

enum cu_result cuMemAllocFromPoolAsync_ptsz(uint64_t *address, size_t bytes, struct cu_pool *handle,
                                            struct cu_stream *stream)
{
    return allocate((struct order){address, bytes, true, handle, driver_ptsz_stream(stream)});
}

/* ---- Making, sharing and destroying pools ---- */

static void note_pool(struct cu_pool *handle, struct device *device, bool is_shared)
{
    account_lock();
    struct pool *pool = find_or_add(handle, device);
    if (pool)
        pool->is_shared |= is_shared;
    account_unlock();
}

static struct device *device_at(const struct cu_location *location)
{
    return location->type == CU_LOCATION_DEVICE ? device_get(location->device) : NULL;
}

enum cu_result cuMemPoolCreate(struct cu_pool **handle, const struct cu_placement *placement)
{
    enum cu_result result = driver.cuMemPoolCreate(handle, placement);
    if (result == CU_OK)
        note_pool(*handle, device_at(&placement->location), false);
    return result;
}

enum cu_result cuMemGetDefaultMemPool(struct cu_pool **handle, struct cu_location *location,
                                      int type)
{
    enum cu_result result = driver.cuMemGetDefaultMemPool(handle, location, type);
    if (result == CU_OK)
        note_pool(*handle, device_at(location), false);
    return result;
}

enum cu_result cuMemGetMemPool(struct cu_pool **handle, struct cu_location *location, int type)
{
    enum cu_result result = driver.cuMemGetMemPool(handle, location, type);
    if (result == CU_OK)
        note_pool(*handle, device_at(location), false);
    return result;
}

enum cu_result cuMemPoolExportToShareableHandle(void *shared, struct cu_pool *handle, int type,
                                                uint64_t flags)
{
    enum cu_result result = driver.cuMemPoolExportToShareableHandle(shared, handle, type, flags);
    if (result == CU_OK)
        note_pool(handle, NULL, true);
    return result;
}

enum cu_result cuMemPoolImportFromShareableHandle(struct cu_pool **handle, void *shared, int type,
                                                  uint64_t flags)
{
    enum cu_result result = driver.cuMemPoolImportFromShareableHandle(handle, shared, type, flags);
    if (result == CU_OK)
        note_pool(*handle, NULL, true);
    return result;
}

/* What is still allocated from it is charged from now on by the driver's figure for the process. */
enum cu_result cuMemPoolDestroy(struct cu_pool *handle)
{
    if (!device_any_known())
        return driver.cuMemPoolDestroy(handle);
    account_lock();
    enum cu_result result = driver.cuMemPoolDestroy(handle);
    struct pool *pool = result == CU_OK ? map_remove(&pools, (uintptr_t)handle) : NULL;
    if (pool && pool->device)
        account_refund(pool->device, pool->charged_bytes);
    account_unlock();
    free(pool);
    return result;
}
