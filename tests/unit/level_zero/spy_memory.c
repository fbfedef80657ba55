#include "tests/unit/level_zero/spy_memory.h"

#include <stdio.h>
#include <stdlib.h>

#include "proto/base/util.h"

#define MOST_POOLED_BYTES (2U << 20)
#define MISALIGNMENT_BYTES (64U << 10)

static struct {
    const char *start;
    size_t size;
} large;

static void *latest_host_memory;
static void *cached_host_memory;
static char *misaligned_memory; /* the latest */

bool spy_is_in_large_allocation(const void *address)
{
    return (uintptr_t)address - (uintptr_t)large.start < large.size;
}

static void note_allocation(const void *start, size_t size)
{
    if (size > UINT32_MAX) {
        large.start = start;
        large.size = size;
    }
}

/* Reads a debug key that is on by default, in the way of Intel's driver. */
static bool is_on(const char *key)
{
    static const char *const prefixes[] = {"NEO_L0_", "NEO_", ""};
    const char *reads_keys = getenv("NEOReadDebugKeys");
    if (spy.ignores_environment || !reads_keys || strtol(reads_keys, NULL, 10) == 0)
        return true;
    for (size_t i = 0; i < LENGTH(prefixes); i++) {
        char name[64];
        snprintf(name, sizeof name, "%s%s", prefixes[i], key);
        const char *value = getenv(name);
        if (value)
            return strtol(value, NULL, 10) != 0;
    }
    return true;
}

ze_result_t zeMemAllocHost(ze_context_handle_t hContext, const ze_host_mem_alloc_desc_t *host_desc,
                           size_t size, size_t alignment, void **pptr)
{
    if (spy.is_out_of_host_memory)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    if (cached_host_memory) {
        *pptr = cached_host_memory;
        cached_host_memory = NULL;
        return ZE_RESULT_SUCCESS;
    }
    ze_host_mem_alloc_desc_t description = *host_desc;
    bool is_pooled =
        spy.pools_host_memory && size <= MOST_POOLED_BYTES && is_on("EnableHostUsmAllocationPool");
    if (spy.lacks_host_flag || is_pooled)
        description.flags &= ~HOST_ALLOC_FLAG_USE_POINTER;
    ze_result_t result = REAL(zeMemAllocHost)(hContext, &description, size, alignment, pptr);
    if (result == ZE_RESULT_SUCCESS) {
        note_allocation(*pptr, size);
        if (spy.caches_host_memory)
            latest_host_memory = *pptr;
    }
    return result;
}

ze_result_t zeMemAllocDevice(ze_context_handle_t hContext,
                             const ze_device_mem_alloc_desc_t *device_desc, size_t size,
                             size_t alignment, ze_device_handle_t hDevice, void **pptr)
{
    size_t shift = spy.misaligns_device_memory ? MISALIGNMENT_BYTES : 0;
    ze_result_t result =
        REAL(zeMemAllocDevice)(hContext, device_desc, size + shift, alignment, hDevice, pptr);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    if (shift)
        *pptr = misaligned_memory = (char *)*pptr + shift;
    note_allocation(*pptr, size);
    return result;
}

ze_result_t zeMemFree(ze_context_handle_t hContext, void *ptr)
{
    if (ptr == latest_host_memory && is_on("ExperimentalEnableHostAllocationCache")) {
        cached_host_memory = ptr;
        return ZE_RESULT_SUCCESS;
    }
    if (ptr == misaligned_memory)
        ptr = misaligned_memory - MISALIGNMENT_BYTES;
    return REAL(zeMemFree)(hContext, ptr);
}

ze_result_t zeContextMakeMemoryResident(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                        void *ptr, size_t size)
{
    __atomic_fetch_add(&spy.resident_bytes, size, __ATOMIC_RELAXED);
    return REAL(zeContextMakeMemoryResident)(hContext, hDevice, ptr, size);
}
