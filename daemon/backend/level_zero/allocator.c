#include "daemon/backend/level_zero/allocator.h"

#include <sys/mman.h>

#include "daemon/backend/level_zero/fill.h"
#include "proto/text.h"
#include "proto/util.h"

/* The most that every release of Intel's driver honours. */
#define DEVICE_ALIGNMENT_BYTES (64U << 10)

/* What heads an allocation's extensions. Intel's driver looks for relaxed limits nowhere else. */
static const void *relax_limits(const struct allocator *allocator,
                                ze_relaxed_allocation_limits_exp_desc_t *relaxed, const void *next)
{
    *relaxed = (ze_relaxed_allocation_limits_exp_desc_t){
        .stype = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
        .pNext = next,
        .flags = ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE,
    };
    return allocator->has_relaxed_limits ? relaxed : next;
}

/*
 * Intel's driver backs memory only when a launch needs it. Asking now makes a full device fail
 * this allocation, and not some later job. On failure the memory is freed.
 */
static bool make_resident(const struct context *context, void *pointer, uint64_t size,
                          struct failure *failure)
{
    ze_result_t result =
        zeContextMakeMemoryResident(context->handle, context->device->handle, pointer, size);
    if (api_is_missing(result) || api_check(result, "make it resident", failure))
        return true;
    zeMemFree(context->handle, pointer);
    return false;
}

static bool map_pointer(const struct allocator *allocator, void *wanted, uint64_t size,
                        struct failure *failure)
{
    bool by_extension = allocator->method == IMPORT_BY_EXTENSION;
    struct api_map_system_memory mapping = {
        .stype = STYPE_MAP_SYSTEM_MEMORY, .memory = wanted, .size = size};
    ze_relaxed_allocation_limits_exp_desc_t relaxed;
    ze_host_mem_alloc_desc_t description = {
        .stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC,
        .pNext = relax_limits(allocator, &relaxed, by_extension ? &mapping : NULL),
        .flags = by_extension ? 0 : HOST_ALLOC_FLAG_USE_POINTER,
    };
    ze_context_handle_t context = allocator->context->handle;
    void *pointer = by_extension ? NULL : wanted;
    if (!api_check(zeMemAllocHost(context, &description, size, 0, &pointer), "pin it", failure))
        return false;

    /* A driver that does not know the request succeeds all the same, with new memory. */
    if (pointer != wanted) {
        zeMemFree(context, pointer);
        return fail(failure, UNSUPPORTED, "the driver does not keep its address");
    }
    return make_resident(allocator->context, pointer, size, failure);
}

bool allocator_maps_imports(const struct allocator *allocator)
{
    return allocator->method == IMPORT_BY_EXTENSION || allocator->method == IMPORT_BY_FLAG;
}

bool allocator_import(struct allocator *allocator, struct backend_memory *memory,
                      struct failure *failure)
{
    ze_driver_handle_t driver = allocator->context->device->driver;
    void *pointer = address_to_pointer(memory->address);
    bool imported = true;
    memory->copies_only = !allocator_maps_imports(allocator);
    if (!memory->copies_only)
        imported = map_pointer(allocator, pointer, memory->size, failure);
    else if (allocator->method == IMPORT_BY_REGISTERING)
        imported = api_check(allocator->register_pointer(driver, pointer, memory->size), "pin it",
                             failure);
    if (!imported)
        failure_prefix(failure, "%s of host memory", text_bytes(memory->size).text);
    return imported;
}

bool allocator_create(struct allocator *allocator, struct backend_memory *memory,
                      struct failure *failure)
{
    const struct context *context = allocator->context;
    ze_relaxed_allocation_limits_exp_desc_t relaxed;
    ze_device_mem_alloc_desc_t description = {
        .stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
        .pNext = relax_limits(allocator, &relaxed, NULL),
    };
    void *pointer = NULL;
    ze_result_t result =
        zeMemAllocDevice(context->handle, &description, memory->size, DEVICE_ALIGNMENT_BYTES,
                         context->device->handle, &pointer);
    if (!api_check(result, "allocate it", failure) ||
        !make_resident(context, pointer, memory->size, failure)) {
        failure_prefix(failure, "%s of device memory", text_bytes(memory->size).text);
        return false;
    }
    memory->address = (uintptr_t)pointer;
    memory->copies_only = false;
    return true;
}

void allocator_release(struct allocator *allocator, const struct backend_memory *memory)
{
    void *pointer = address_to_pointer(memory->address);
    if (!memory->copies_only)
        zeMemFree(allocator->context->handle, pointer);
    else if (allocator->method == IMPORT_BY_REGISTERING)
        allocator->unregister_pointer(allocator->context->device->driver, pointer);
}

bool allocator_is_foreign(const struct allocator *allocator, uint64_t address)
{
    if (allocator_maps_imports(allocator))
        return false;
    ze_memory_allocation_properties_t properties = {
        .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    ze_result_t result = zeMemGetAllocProperties(allocator->context->handle,
                                                 address_to_pointer(address), &properties, NULL);
    return result != ZE_RESULT_SUCCESS || properties.type == ZE_MEMORY_TYPE_UNKNOWN;
}

static bool prepare_zeroing(struct allocator *allocator, struct failure *failure)
{
    const struct context *context = allocator->context;
    if (!allocator->zero_list)
        allocator->zero_list =
            context_new_list(context, &context->copy, ZE_COMMAND_QUEUE_PRIORITY_NORMAL, failure);
    if (allocator->zero_list && !allocator->zero_pool)
        allocator->zero_pool = context_new_event_pool(context, 1, failure);
    if (allocator->zero_pool && !allocator->zero_event)
        allocator->zero_event = context_new_event(allocator->zero_pool, 0, failure);
    return allocator->zero_event != NULL;
}

static bool zero_piece(struct allocator *allocator, uint64_t address, uint64_t size,
                       struct failure *failure)
{
    static const uint8_t zero;
    ze_event_handle_t event = allocator->zero_event;
    ze_result_t result = zeCommandListAppendMemoryFill(
        allocator->zero_list, address_to_pointer(address), &zero, 1, size, event, 0, NULL);
    if (result == ZE_RESULT_SUCCESS)
        result = zeEventHostSynchronize(event, UINT64_MAX);
    if (result == ZE_RESULT_SUCCESS)
        result = zeEventHostReset(event);
    return api_check(result, "zero device memory", failure);
}

bool allocator_zero(struct allocator *allocator, const struct backend_memory *memory,
                    struct failure *failure)
{
    pthread_mutex_lock(&allocator->zero_lock);
    bool zeroed = prepare_zeroing(allocator, failure);
    for (uint64_t done = 0; zeroed && done < memory->size; done += FILL_PIECE_BYTES)
        zeroed = zero_piece(allocator, memory->address + done,
                            MIN(memory->size - done, FILL_PIECE_BYTES), failure);
    pthread_mutex_unlock(&allocator->zero_lock);
    return zeroed;
}

static void *find_driver_function(ze_driver_handle_t driver, const char *name)
{
    void *function = NULL;
    ze_result_t result = zeDriverGetExtensionFunctionAddress(driver, name, &function);
    return result == ZE_RESULT_SUCCESS ? function : NULL;
}

static bool is_offered(const struct allocator *allocator)
{
    if (allocator->method == IMPORT_BY_EXTENSION)
        return api_has_extension(allocator->context->device->driver, EXTENSION_MAP_SYSTEM_MEMORY);
    if (allocator->method == IMPORT_BY_REGISTERING)
        return allocator->register_pointer && allocator->unregister_pointer;
    return true;
}

/* Deciding once means that a later refusal is reported, not answered with a worse method. */
static bool choose_method(struct allocator *allocator, void *sample, struct failure *failure)
{
    struct backend_memory memory = {.address = (uintptr_t)sample, .size = SLAB_UNIT_BYTES};
    for (; allocator->method != IMPORT_NOTHING; allocator->method++) {
        if (!is_offered(allocator))
            continue;
        if (allocator_import(allocator, &memory, failure)) {
            allocator_release(allocator, &memory);
            return true;
        }
        if (failure->code == XPUD__CODE__DEVICE_FAULT)
            return false;
    }
    return true;
}

/* Like a real slab, the sample is a shared mapping of a memfd at a multiple of the slab unit. */
static bool probe(struct allocator *allocator, struct failure *failure)
{
    const size_t size = 2 * SLAB_UNIT_BYTES;
    int fd = memfd_new_sized("xpud-probe", size, failure);
    if (fd < 0)
        return false;
    void *mapping = memfd_map(fd, size, PROT_READ | PROT_WRITE, failure);
    close(fd);
    if (!mapping)
        return false;
    void *sample = address_to_pointer(round_up((uintptr_t)mapping, SLAB_UNIT_BYTES));
    bool chosen = choose_method(allocator, sample, failure);
    munmap(mapping, size);
    return chosen;
}

bool allocator_init(struct allocator *allocator, const struct context *context,
                    struct failure *failure)
{
    ze_driver_handle_t driver = context->device->driver;
    *allocator = (struct allocator){
        .context = context,
        .method = IMPORT_BY_EXTENSION,
        .has_relaxed_limits = api_has_extension(driver, ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME),
        .register_pointer = find_driver_function(driver, "zexDriverImportExternalPointer"),
        .unregister_pointer = find_driver_function(driver, "zexDriverReleaseImportedPointer"),
        .zero_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    return probe(allocator, failure);
}

void allocator_fini(struct allocator *allocator)
{
    if (allocator->zero_list)
        zeCommandListDestroy(allocator->zero_list);
    if (allocator->zero_event)
        zeEventDestroy(allocator->zero_event);
    if (allocator->zero_pool)
        zeEventPoolDestroy(allocator->zero_pool);
}
