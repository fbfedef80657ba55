#include "daemon/backend/level_zero/allocator.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "daemon/backend/placement_extension.h"
#include "daemon/log/log.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

/*
 * How many mappings an import method is tried on. The second shows whether the driver hands back
 * the first, which was freed, from a cache.
 */
#define PROBE_SAMPLES 2

/*
 * Returns the extension chain for an allocation: `relaxed` and then `next`, or only `next` if the
 * driver cannot relax its size limit. Intel's driver notices `relaxed` only at the chain's head.
 */
static const void *relax_limits(const struct level_zero_allocator *allocator,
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
static bool make_resident(const struct level_zero_context *context, void *pointer, uint64_t size,
                          struct failure *failure)
{
    ze_result_t result =
        zeContextMakeMemoryResident(context->handle, context->device->handle, pointer, size);
    if (api_is_missing(result) || api_check(result, "make it resident", failure))
        return true;
    zeMemFree(context->handle, pointer);
    return false;
}

static bool map_pointer(const struct level_zero_allocator *allocator, void *wanted, uint64_t size,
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

    /* A driver that does not support importing reports success anyway, and returns new memory. */
    if (pointer != wanted) {
        zeMemFree(context, pointer);
        if (by_extension ||
            level_zero_context_has_intel_release(allocator->context, INTEL_WITH_HOST_POINTERS))
            return fail(failure, SYSTEM,
                        "the driver returns other memory, as it does if its pool or its cache of "
                        "host allocations is on");
        return fail(failure, UNSUPPORTED, "the driver does not keep its address");
    }
    return make_resident(allocator->context, pointer, size, failure);
}

bool allocator_maps_imports(const struct level_zero_allocator *allocator)
{
    return allocator->method == IMPORT_BY_EXTENSION || allocator->method == IMPORT_BY_FLAG;
}

/*
 * Makes sure that fills and copies will be right in a slab of that size, by building xpud's own
 * kernels if need be. Refuses a large slab that those kernels could not reach, because Intel's
 * driver cuts offsets into such memory to 32 bits on every GPU.
 */
static bool prepare_transfers(struct level_zero_allocator *allocator, uint64_t size,
                              struct failure *failure)
{
    const struct level_zero_context *context = allocator->context;
    if (!allocator_maps_imports(allocator) && size >= TRANSFER_LARGE_SLAB_BYTES &&
        api_is_intel_gpu(&context->device->properties))
        return fail(failure, LIMIT,
                    "this driver cannot give kernels host memory, so an allocation must be "
                    "smaller than 4094 MiB");
    return !transfer_kernels_are_needed(context, size) ||
           transfer_kernels_build(&allocator->transfer, context, failure);
}

static bool import_mapping(const struct level_zero_allocator *allocator, void *pointer,
                           uint64_t size, struct failure *failure)
{
    ze_driver_handle_t driver = allocator->context->device->driver;
    if (allocator_maps_imports(allocator))
        return map_pointer(allocator, pointer, size, failure);
    return allocator->method == IMPORT_NOTHING ||
           api_check(allocator->register_pointer(driver, pointer, size), "pin it", failure);
}

bool allocator_import(struct level_zero_allocator *allocator, struct backend_memory *memory,
                      struct failure *failure)
{
    memory->copies_only = !allocator_maps_imports(allocator);
    memory->state = NULL;
    if (prepare_transfers(allocator, memory->size, failure) &&
        import_mapping(allocator, address_to_pointer(memory->address), memory->size, failure))
        return true;
    failure_prefix(failure, "%s of host memory", text_bytes(memory->size).text);
    return false;
}

static bool allocate_device_memory(const struct level_zero_allocator *allocator,
                                   struct device_allocation *allocation, uint64_t size,
                                   const void *extension, struct failure *failure)
{
    const struct level_zero_context *context = allocator->context;
    ze_relaxed_allocation_limits_exp_desc_t relaxed;
    ze_device_mem_alloc_desc_t description = {
        .stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
        .pNext = relax_limits(allocator, &relaxed, extension),
    };
    *allocation = (struct device_allocation){.size = size};
    return api_check(zeMemAllocDevice(context->handle, &description, size, SLAB_UNIT_BYTES,
                                      context->device->handle, &allocation->start),
                     "allocate it", failure);
}

/*
 * Intel's driver 22.43 ignores the requested alignment. A misaligned allocation is then made again
 * with padding, and the slab lies inside it.
 */
static bool allocate_aligned(const struct level_zero_allocator *allocator,
                             struct device_allocation *allocation, uint64_t size,
                             struct failure *failure)
{
    if (!allocate_device_memory(allocator, allocation, size, NULL, failure))
        return false;
    if ((uintptr_t)allocation->start % SLAB_UNIT_BYTES == 0)
        return true;
    zeMemFree(allocator->context->handle, allocation->start);
    return allocate_device_memory(allocator, allocation, size + SLAB_UNIT_BYTES, NULL, failure);
}

bool allocator_create(struct level_zero_allocator *allocator, struct backend_memory *memory,
                      struct failure *failure)
{
    struct device_allocation *allocation = malloc(sizeof *allocation);
    if (!allocation)
        return fail_no_memory(failure);
    if (!prepare_transfers(allocator, memory->size, failure) ||
        !allocate_aligned(allocator, allocation, memory->size, failure) ||
        !make_resident(allocator->context, allocation->start, allocation->size, failure)) {
        free(allocation);
        failure_prefix(failure, "%s of device memory", text_bytes(memory->size).text);
        return false;
    }
    memory->address = round_up((uintptr_t)allocation->start, SLAB_UNIT_BYTES);
    memory->copies_only = false;
    memory->state = allocation;
    return true;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the driver writes to `fd`
bool allocator_place(struct level_zero_allocator *allocator, struct backend_memory *memory, int *fd,
                     struct failure *failure)
{
    const struct placement_extension placement = {
        .stype = PLACEMENT_EXTENSION_STYPE, .address = memory->address, .fd = fd};
    struct device_allocation *allocation = malloc(sizeof *allocation);
    if (!allocation)
        return fail_no_memory(failure);
    if (!prepare_transfers(allocator, memory->size, failure) ||
        !allocate_device_memory(allocator, allocation, memory->size, &placement, failure)) {
        free(allocation);
        failure_prefix(failure, "%s of device memory", text_bytes(memory->size).text);
        return false;
    }
    memory->copies_only = false;
    memory->state = allocation;
    return true;
}

void allocator_release(struct level_zero_allocator *allocator, const struct backend_memory *memory)
{
    struct device_allocation *allocation = memory->state;
    void *pointer = allocation ? allocation->start : address_to_pointer(memory->address);
    if (!memory->copies_only)
        zeMemFree(allocator->context->handle, pointer);
    else if (allocator->method == IMPORT_BY_REGISTERING)
        allocator->unregister_pointer(allocator->context->device->driver, pointer);
    free(allocation);
}

bool allocator_is_unknown_to_driver(const struct level_zero_allocator *allocator, uint64_t address)
{
    if (allocator_maps_imports(allocator))
        return false;
    ze_memory_allocation_properties_t properties = {
        .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    ze_result_t result = zeMemGetAllocProperties(allocator->context->handle,
                                                 address_to_pointer(address), &properties, NULL);
    return result != ZE_RESULT_SUCCESS || properties.type == ZE_MEMORY_TYPE_UNKNOWN;
}

static void *find_driver_function(ze_driver_handle_t driver, const char *name)
{
    void *function = NULL;
    ze_result_t result = zeDriverGetExtensionFunctionAddress(driver, name, &function);
    return result == ZE_RESULT_SUCCESS ? function : NULL;
}

static bool is_method_offered(const struct level_zero_allocator *allocator)
{
    if (allocator->method == IMPORT_BY_EXTENSION)
        return api_has_extension(allocator->context->device->driver, EXTENSION_MAP_SYSTEM_MEMORY);
    if (allocator->method == IMPORT_BY_REGISTERING)
        return allocator->register_pointer && allocator->unregister_pointer;
    return true;
}

static bool try_method(struct level_zero_allocator *allocator, uint64_t samples,
                       struct failure *failure)
{
    for (uint64_t i = 0; i < PROBE_SAMPLES; i++) {
        struct backend_memory memory = {samples + i * SLAB_UNIT_BYTES, .size = SLAB_UNIT_BYTES};
        if (!allocator_import(allocator, &memory, failure))
            return false;
        allocator_release(allocator, &memory);
    }
    return true;
}

/*
 * Picks the best import method that works. The choice is made once, so that a later refusal is
 * reported and not answered with a worse method. The flag is as good as the extension, and is tried
 * whenever that fails. A copies-only method is accepted only if the driver does not support the
 * better ones, and never because one of them is broken.
 */
static bool choose_method(struct level_zero_allocator *allocator, uint64_t samples,
                          struct failure *failure)
{
    bool has_failed = false;
    for (; allocator->method != IMPORT_NOTHING; allocator->method++) {
        struct failure why;
        if (!is_method_offered(allocator))
            continue;
        if (try_method(allocator, samples, &why))
            return true;
        if (why.code != XPUD__CODE__UNSUPPORTED) {
            *failure = why;
            has_failed = true;
        }
        if (why.code == XPUD__CODE__DEVICE_FAULT ||
            (has_failed && allocator->method != IMPORT_BY_EXTENSION))
            return false;
        if (allocator->method == IMPORT_BY_FLAG)
            log_warning("kernels on %s cannot use host or shared memory: %s",
                        allocator->context->device->properties.name, why.message);
    }
    return true;
}

/*
 * Chooses the import method by trying each on test memory. Like a real slab, that is a shared
 * mapping of a memfd at a multiple of the slab unit.
 */
static bool probe_import_methods(struct level_zero_allocator *allocator, struct failure *failure)
{
    const size_t size = (PROBE_SAMPLES + 1) * SLAB_UNIT_BYTES;
    int fd = memfd_new_sized("xpud-probe", size, failure);
    if (fd < 0)
        return false;
    void *mapping = memfd_map(fd, size, PROT_READ | PROT_WRITE, failure);
    close(fd);
    if (!mapping)
        return false;
    bool chosen = choose_method(allocator, round_up((uintptr_t)mapping, SLAB_UNIT_BYTES), failure);
    munmap(mapping, size);
    return chosen;
}

bool allocator_init(struct level_zero_allocator *allocator,
                    const struct level_zero_context *context, struct failure *failure)
{
    ze_driver_handle_t driver = context->device->driver;
    *allocator = (struct level_zero_allocator){
        .context = context,
        .method = IMPORT_BY_EXTENSION,
        .has_relaxed_limits = api_has_extension(driver, ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME),
        .places_memory = api_has_extension(driver, PLACEMENT_EXTENSION_NAME),
        .register_pointer = find_driver_function(driver, "zexDriverImportExternalPointer"),
        .unregister_pointer = find_driver_function(driver, "zexDriverReleaseImportedPointer"),
    };
    transfer_kernels_init(&allocator->transfer);
    return probe_import_methods(allocator, failure);
}

void allocator_fini(struct level_zero_allocator *allocator)
{
    transfer_kernels_fini(&allocator->transfer);
}
