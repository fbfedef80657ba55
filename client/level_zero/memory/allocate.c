/* The entry points that allocate memory. */
#include "client/level_zero/memory/memory.h"

#include <inttypes.h>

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
    context_prepare_for_copies(context);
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
    if (result == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY) {
        result_print_once(&context->has_printed_shortage);
        return request->type == ZE_MEMORY_TYPE_HOST ? ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY : result;
    }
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
