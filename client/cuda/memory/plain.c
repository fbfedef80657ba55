/* Allocations with an address of their own, sharing them between processes, and the sizes. */
#include "client/cuda/driver/driver.h"
#include "client/cuda/memory/cached.h"
#include "client/cuda/memory/holding.h"
#include "client/cuda/session/account.h"
#include "client/cuda/session/connection.h"
#include "client/cuda/session/context.h"
#include "proto/base/util.h"

/* The driver packs allocations of up to a MiB together, and gives larger ones whole pages. */
#define PACKED_BYTES (1U << 20)
#define PACKED_UNIT_BYTES 512

static uint64_t footprint(uint64_t bytes)
{
    if (bytes > LIMIT_PROGRAM_BYTES)
        return bytes;
    return round_up(bytes, bytes <= PACKED_BYTES ? PACKED_UNIT_BYTES : SLAB_UNIT_BYTES);
}

static uint64_t footprint_of_rows(uint64_t pitch, uint64_t rows)
{
    uint64_t bytes;
    return __builtin_mul_overflow(pitch, rows, &bytes) ? UINT64_MAX : footprint(bytes);
}

static enum cu_result hold(uint64_t bytes, struct holding **holding)
{
    struct cu_context *context = driver_current_context();
    return holding_new(context_device(context), context, bytes, holding);
}

enum cu_result cuMemAlloc_v2(uint64_t *address, size_t bytes)
{
    struct holding *holding;
    enum cu_result result = hold(footprint(bytes), &holding);
    if (result == CU_OK)
        result = driver.cuMemAlloc_v2(address, bytes);
    return holding_end_allocation(holding, result, KEY_ADDRESS, address);
}

/* Managed memory is charged whole, since all of it can come to the device. */
enum cu_result cuMemAllocManaged(uint64_t *address, size_t bytes, unsigned flags)
{
    struct holding *holding;
    enum cu_result result = hold(footprint(bytes), &holding);
    holding_bind(holding, BOND_MANAGED);
    if (result == CU_OK)
        result = driver.cuMemAllocManaged(address, bytes, flags);
    return holding_end_allocation(holding, result, KEY_ADDRESS, address);
}

/* The driver chooses the pitch, so the padding is charged afterwards. */
enum cu_result cuMemAllocPitch_v2(uint64_t *address, size_t *pitch, size_t row_bytes, size_t rows,
                                  unsigned element_bytes)
{
    struct holding *holding;
    enum cu_result result = hold(footprint_of_rows(row_bytes, rows), &holding);
    if (result == CU_OK)
        result = driver.cuMemAllocPitch_v2(address, pitch, row_bytes, rows, element_bytes);
    if (result == CU_OK && (result = holding_grow(holding, footprint_of_rows(*pitch, rows))))
        driver.cuMemFree_v2(*address);
    return holding_end_allocation(holding, result, KEY_ADDRESS, address);
}

enum cu_result cuMemFree_v2(uint64_t address)
{
    struct holding *holding = holding_take(KEY_ADDRESS, address);
    return holding_end_free(holding, driver.cuMemFree_v2(address), KEY_ADDRESS, address);
}

/* These also free what cuMemAlloc gave. A pool's memory has no holding. */
enum cu_result cuMemFreeAsync(uint64_t address, struct cu_stream *stream)
{
    struct holding *holding = holding_take(KEY_ADDRESS, address);
    return holding_end_free(holding, driver.cuMemFreeAsync(address, stream), KEY_ADDRESS, address);
}

enum cu_result cuMemFreeAsync_ptsz(uint64_t address, struct cu_stream *stream)
{
    struct holding *holding = holding_take(KEY_ADDRESS, address);
    return holding_end_free(holding, driver.cuMemFreeAsync_ptsz(address, stream), KEY_ADDRESS,
                            address);
}

/* ---- Sharing. The process that allocated the memory is charged for it. ---- */

enum cu_result cuIpcGetMemHandle(struct cu_ipc_handle *handle, uint64_t address)
{
    enum cu_result result = driver.cuIpcGetMemHandle(handle, address);
    struct holding *holding = result == CU_OK ? holding_find_around(KEY_ADDRESS, address) : NULL;
    holding_bind(holding, BOND_SHARED);
    holding_release(holding);
    return result;
}

/* A handle that is opened again gives the same address, and must be closed again. */
static enum cu_result note_opened(enum cu_result result, const uint64_t *address)
{
    if (result != CU_OK)
        return result;
    struct holding *holding = holding_find(KEY_ADDRESS, *address);
    if (!holding)
        holding_new(NULL, driver_current_context(), 0, &holding);
    holding_bind(holding, BOND_SHARED);
    holding_add_key(holding, KEY_ADDRESS, *address);
    return CU_OK;
}

enum cu_result cuIpcOpenMemHandle(uint64_t *address, struct cu_ipc_handle handle, unsigned flags)
{
    return note_opened(driver.cuIpcOpenMemHandle(address, handle, flags), address);
}

enum cu_result cuIpcOpenMemHandle_v2(uint64_t *address, struct cu_ipc_handle handle, unsigned flags)
{
    return note_opened(driver.cuIpcOpenMemHandle_v2(address, handle, flags), address);
}

enum cu_result cuIpcCloseMemHandle(uint64_t address)
{
    struct holding *holding = holding_take(KEY_ADDRESS, address);
    return holding_end_free(holding, driver.cuIpcCloseMemHandle(address), KEY_ADDRESS, address);
}

/* ---- Sizes ---- */

enum cu_result cuDeviceTotalMem_v2(size_t *total, int ordinal)
{
    enum cu_result result = driver.cuDeviceTotalMem_v2(total, ordinal);
    struct device *device = result == CU_OK ? device_get(ordinal) : NULL;
    if (device) {
        connection_renew();
        account_limit_sizes(device, NULL, total);
    }
    return result;
}

enum cu_result cuMemGetInfo_v2(size_t *available, size_t *total)
{
    enum cu_result result = driver.cuMemGetInfo_v2(available, total);
    struct device *device = result == CU_OK ? context_device(driver_current_context()) : NULL;
    if (device) {
        cached_recount(device);
        account_limit_sizes(device, available, total);
    }
    return result;
}
