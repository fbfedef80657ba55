/* The entry points that allocate, free and describe memory. */
#include "client/level_zero/memory/memory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "client/runtime/migration/migration.h"
#include "proto/base/util.h"

#define LARGEST_ALIGNMENT (1ULL << 30)

/* What a call asks for. A description that it does not take is NULL. */
struct memory_request {
    ze_memory_type_t type;
    ze_device_handle_t device; /* or NULL */
    const ze_device_mem_alloc_desc_t *device_description;
    const ze_host_mem_alloc_desc_t *host_description;
    size_t size;
    size_t alignment;
};

static const void *find_extension(const struct memory_request *request, uint32_t type)
{
    const void *found = NULL;
    if (request->device_description)
        found = api_find_extension(request->device_description->pNext, type);
    if (!found && request->host_description)
        found = api_find_extension(request->host_description->pNext, type);
    return found;
}

/* The device has one memory, and every ordinal names it, as in Intel's driver. */
static ze_result_t check_request(ze_context_handle_t context, const struct memory_request *request)
{
    const ze_relaxed_allocation_limits_exp_desc_t *relaxed =
        find_extension(request, ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC);
    uint64_t largest = context->device->info->properties->max_mem_alloc_size;
    /* Host memory is no device's, so only the daemon's limits bind it. */
    bool is_limited = request->type != ZE_MEMORY_TYPE_HOST &&
                      !(relaxed && relaxed->flags & ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE);
    if (request->size == 0 || (is_limited && request->size > largest))
        return result_fail(ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
                           "an allocation has from 1 to %" PRIu64 " bytes, not %zu", largest,
                           request->size);
    if (request->alignment > LARGEST_ALIGNMENT || (request->alignment & (request->alignment - 1)))
        return result_fail(ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
                           "the alignment must be a power of two up to 1 GiB, not %zu",
                           request->alignment);
    if (find_extension(request, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC) ||
        find_extension(request, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD) ||
        find_extension(request, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_WIN32) ||
        find_extension(request, ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC))
        return result_fail(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                           "xpud neither imports nor exports external memory");
    return ZE_RESULT_SUCCESS;
}

static xpud_status allocate_block(ze_context_handle_t context, const struct memory_request *request,
                                  void **pointer)
{
    static const xpud_memory_kind kinds[] = {[ZE_MEMORY_TYPE_HOST] = XPUD_MEMORY_HOST,
                                             [ZE_MEMORY_TYPE_DEVICE] = XPUD_MEMORY_DEVICE,
                                             [ZE_MEMORY_TYPE_SHARED] = XPUD_MEMORY_SHARED};
    /* Shared memory that belongs to no device is the host's. */
    if (request->type == ZE_MEMORY_TYPE_SHARED && request->device)
        return migration_alloc(context->backing, request->size, request->alignment, pointer);
    const xpud_alloc_options options = {.struct_size = sizeof options,
                                        .alignment = request->alignment};
    return xpud_alloc_with(context->backing, kinds[request->type], request->size, &options,
                           pointer);
}

/* If memory is short, some may be waiting for commands before it is freed. */
static xpud_status allocate_or_drain(ze_context_handle_t context,
                                     const struct memory_request *request, void **pointer)
{
    xpud_status status = allocate_block(context, request, pointer);
    if (result_nearest(status) != ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)
        return status;
    runtime_context_drain(context->runtime);
    return allocate_block(context, request, pointer);
}

ze_result_t memory_record_block(ze_context_handle_t context, const struct allocation *record,
                                void **pointer)
{
    if (allocation_add(context, record))
        return ZE_RESULT_SUCCESS;
    memory_free_block(context, *pointer);
    *pointer = NULL;
    return result_no_memory();
}

static ze_result_t allocate(ze_context_handle_t context, const struct memory_request *request,
                            void **pointer)
{
    *pointer = NULL;
    ze_result_t result = check_request(context, request);
    if (result == ZE_RESULT_SUCCESS)
        result = context_open(context);
    if (result == ZE_RESULT_SUCCESS)
        result = context_report(context, allocate_or_drain(context, request, pointer));
    if (result == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY && request->type == ZE_MEMORY_TYPE_HOST)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    if (result != ZE_RESULT_SUCCESS)
        return result;

    const struct allocation record = {.base = *pointer,
                                      .size = request->size,
                                      .type = request->type,
                                      .has_device = request->device != NULL,
                                      .is_owned = true};
    return memory_record_block(context, &record, pointer);
}

ze_result_t zeMemAllocHost(ze_context_handle_t hContext, const ze_host_mem_alloc_desc_t *host_desc,
                           size_t size, size_t alignment, void **pptr)
{
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    if (!host_desc || !pptr)
        return result_null_pointer();
    const struct memory_request request = {ZE_MEMORY_TYPE_HOST, NULL, NULL,
                                           host_desc,           size, alignment};
    return allocate(hContext, &request, pptr);
}

ze_result_t zeMemAllocDevice(ze_context_handle_t hContext,
                             const ze_device_mem_alloc_desc_t *device_desc, size_t size,
                             size_t alignment, ze_device_handle_t hDevice, void **pptr)
{
    ze_result_t result = context_check_device(hContext, hDevice);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    if (!device_desc || !pptr)
        return result_null_pointer();
    const struct memory_request request = {
        ZE_MEMORY_TYPE_DEVICE, hDevice, device_desc, NULL, size, alignment};
    return allocate(hContext, &request, pptr);
}

ze_result_t zeMemAllocShared(ze_context_handle_t hContext,
                             const ze_device_mem_alloc_desc_t *device_desc,
                             const ze_host_mem_alloc_desc_t *host_desc, size_t size,
                             size_t alignment, ze_device_handle_t hDevice, void **pptr)
{
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    ze_result_t result = hDevice ? context_check_device(hContext, hDevice) : ZE_RESULT_SUCCESS;
    if (result != ZE_RESULT_SUCCESS)
        return result;
    if (!device_desc || !host_desc || !pptr)
        return result_null_pointer();
    const struct memory_request request = {
        ZE_MEMORY_TYPE_SHARED, hDevice, device_desc, host_desc, size, alignment};
    return allocate(hContext, &request, pptr);
}

/* ---- Freeing ---- */

struct pending_free {
    ze_context_handle_t context; /* a reference */
    void *base;
};

static void finish_free(void *data)
{
    struct pending_free *pending = data;
    /* This fails only in a forked child, which does not have the memory. */
    migration_free(pending->context->backing, pending->base);
    handle_unref(pending->context);
    free(pending);
}

/* If malloc fails, the block stays until its context ends. */
void memory_free_block(ze_context_handle_t context, void *base)
{
    struct pending_free *pending = malloc(sizeof *pending);
    if (!pending)
        return;
    *pending = (struct pending_free){handle_ref(context), base};
    if (!runtime_context_defer(context->runtime, finish_free, pending)) {
        handle_unref(context);
        free(pending);
    }
}

ze_result_t zeMemFree(ze_context_handle_t hContext, void *ptr)
{
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    if (!ptr)
        return result_null_pointer();
    if (!allocation_remove(hContext, ptr, false))
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                           "%p is not the start of an allocation of this context", ptr);
    memory_free_block(hContext, ptr);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemFreeExt(ze_context_handle_t hContext,
                         const ze_memory_free_ext_desc_t *pMemFreeDesc, void *ptr)
{
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    if (!pMemFreeDesc)
        return result_null_pointer();
    /* Any command may use the block. One that waits for the program is left to a deferred free. */
    if (pMemFreeDesc->freePolicy & ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE)
        runtime_context_drain(hContext->runtime);
    return zeMemFree(hContext, ptr);
}

/* ---- Queries ---- */

/* Also finds a module's variables, which are device memory that has no record. */
static bool find_any_block(ze_context_handle_t context, const void *pointer,
                           struct allocation *found)
{
    if (allocation_find(context, pointer, found))
        return true;
    if (!context->backing)
        return false;
    xpud_pointer_info info = xpud_pointer_query(context->backing, pointer);
    *found = (struct allocation){.base = info.base,
                                 .size = info.size,
                                 .type = ZE_MEMORY_TYPE_DEVICE,
                                 .id = (uintptr_t)info.base,
                                 .has_device = true};
    return info.kind == XPUD_MEMORY_DEVICE;
}

ze_result_t zeMemGetAllocProperties(ze_context_handle_t hContext, const void *ptr,
                                    ze_memory_allocation_properties_t *pMemAllocProperties,
                                    ze_device_handle_t *phDevice)
{
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    if (!pMemAllocProperties)
        return result_null_pointer();
    struct allocation found;
    bool exists = find_any_block(hContext, ptr, &found);
    if (exists)
        API_FILL(pMemAllocProperties, .type = found.type, .id = found.id,
                 .pageSize = (uint64_t)getpagesize());
    else
        API_FILL(pMemAllocProperties, .type = ZE_MEMORY_TYPE_UNKNOWN);
    if (phDevice)
        *phDevice = exists && found.has_device ? hContext->device : NULL;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemGetAddressRange(ze_context_handle_t hContext, const void *ptr, void **pBase,
                                 size_t *pSize)
{
    if (!handle_is(hContext, HANDLE_CONTEXT))
        return result_bad_handle();
    struct allocation found;
    if (!find_any_block(hContext, ptr, &found))
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                           "%p is in no allocation of this context", ptr);
    if (pBase)
        *pBase = found.base;
    if (pSize)
        *pSize = found.size;
    return ZE_RESULT_SUCCESS;
}

/* ---- Residency: all of a context's memory is always resident ---- */

ze_result_t zeContextMakeMemoryResident(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                        void *ptr, UNUSED size_t size)
{
    ze_result_t result = context_check_device(hContext, hDevice);
    return result == ZE_RESULT_SUCCESS ? zeMemGetAddressRange(hContext, ptr, NULL, NULL) : result;
}

ze_result_t zeContextEvictMemory(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                 void *ptr, size_t size)
{
    return zeContextMakeMemoryResident(hContext, hDevice, ptr, size);
}
