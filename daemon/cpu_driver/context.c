#include "daemon/cpu_driver/context.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "daemon/backend/placement_extension.h"
#include "daemon/cpu_driver/base/host.h"
#include "daemon/cpu_driver/base/knobs.h"
#include "daemon/cpu_driver/device.h"
#include "proto/base/file.h"
#include "proto/base/map.h"
#include "proto/base/util.h"

/* ZE_extension_external_memmap_sysmem, which is newer than Debian's headers. */
#define STRUCTURE_TYPE_EXTERNAL_MEMMAP 0x20037
struct external_memmap_desc {
    ze_structure_type_t stype;
    const void *next;
    void *memory;
    uint64_t size;
};

/* Intel's own flag: `*pptr` holds the memory to use. */
#define HOST_FLAG_USE_POINTER (1U << 30)

#define MAX_ALIGNMENT (1ULL << 30)

struct allocation {
    ze_memory_type_t type;
    uint64_t id;
    char *start;
    size_t size;
    bool imported;
};

struct cpu_context {
    pthread_mutex_t lock;
    struct map allocations; /* by start */
};

/* Of every context together. */
static atomic_uint_least64_t device_bytes_used;
static atomic_uint_least64_t last_id;

static size_t page_bytes(void)
{
    return (size_t)getpagesize();
}

static bool charge_device(uint64_t size)
{
    uint64_t used = atomic_load(&device_bytes_used);
    do {
        if (size > host.memory_bytes - used)
            return false;
    } while (!atomic_compare_exchange_weak(&device_bytes_used, &used, used + size));
    return true;
}

/* Gives back the memory and the charge, but not the record. */
static void allocation_fini(const struct allocation *allocation)
{
    if (allocation->start && !allocation->imported)
        munmap(allocation->start, allocation->size);
    if (allocation->type == ZE_MEMORY_TYPE_DEVICE)
        atomic_fetch_sub(&device_bytes_used, allocation->size);
}

static void allocation_free(struct allocation *allocation)
{
    allocation_fini(allocation);
    free(allocation);
}

static char *map_aligned(size_t size, size_t alignment)
{
    alignment = MAX(alignment, page_bytes());
    size = round_up(size, page_bytes());
    size_t slack = alignment - page_bytes();
    char *mapping =
        mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    size_t before = round_up((uintptr_t)mapping, alignment) - (uintptr_t)mapping;
    if (before > 0)
        munmap(mapping, before);
    if (slack > before)
        munmap(mapping + before + size, slack - before);
    return mapping + before;
}

/* Maps the placement's memfd, or else a new one, whose descriptor becomes `*new_fd`. */
static char *map_placed(const struct placement_extension *placement, size_t size, int *new_fd)
{
    struct failure ignored;
    char *start = address_to_pointer(placement->address);
    int fd = *placement->fd;
    if (fd < 0)
        fd = *new_fd = memfd_new_sized("xpud-device", size, &ignored);
    return fd >= 0 && memfd_map_at(fd, start, size, &ignored) ? start : NULL;
}

/* Copies the last allocation that starts at or below the address. */
static bool find_at_or_below(struct cpu_context *context, const void *pointer,
                             struct allocation *out)
{
    pthread_mutex_lock(&context->lock);
    const struct allocation *found =
        map_find_at_or_below(&context->allocations, (uintptr_t)pointer);
    if (found)
        *out = *found;
    pthread_mutex_unlock(&context->lock);
    return found != NULL;
}

bool context_holds(ze_context_handle_t handle, const void *pointer, size_t size)
{
    struct allocation allocation;
    if (!find_at_or_below((struct cpu_context *)handle, pointer, &allocation))
        return false;
    size_t offset = (uintptr_t)pointer - (uintptr_t)allocation.start;
    return offset <= allocation.size && size <= allocation.size - offset;
}

static ze_result_t record(struct cpu_context *context, const struct allocation *wanted)
{
    struct allocation *allocation = malloc(sizeof *allocation);
    if (!allocation)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    *allocation = *wanted;
    allocation->id = atomic_fetch_add(&last_id, 1) + 1;

    ze_result_t result = ZE_RESULT_SUCCESS;
    uintptr_t start = (uintptr_t)wanted->start;
    pthread_mutex_lock(&context->lock);
    const struct allocation *below =
        map_find_at_or_below(&context->allocations, start + wanted->size - 1);
    if (below && (uintptr_t)below->start + below->size > start)
        result = ZE_RESULT_ERROR_INVALID_ARGUMENT;
    else if (!map_insert(&context->allocations, start, allocation))
        result = ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    pthread_mutex_unlock(&context->lock);
    if (result != ZE_RESULT_SUCCESS)
        free(allocation);
    return result;
}

static bool is_relaxed(const void *next)
{
    const ze_relaxed_allocation_limits_exp_desc_t *limits =
        api_find_extension(next, ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC);
    return limits && (limits->flags & ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE);
}

static ze_result_t check_request(const void *next, size_t size, size_t alignment)
{
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    if (api_find_extension(next, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC) ||
        api_find_extension(next, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD))
        return ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
    /* The first bound keeps all later arithmetic from overflowing. */
    if (size == 0 || size > SIZE_MAX / 2 || (size > host.max_allocation_bytes && !is_relaxed(next)))
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    if ((alignment & (alignment - 1)) != 0 || alignment > MAX_ALIGNMENT)
        return ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t allocate(ze_context_handle_t handle, ze_memory_type_t type, const void *next,
                            size_t size, size_t alignment, void **pointer)
{
    ze_result_t result = check_request(next, size, alignment);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    if (type == ZE_MEMORY_TYPE_DEVICE && !charge_device(size))
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;

    const struct placement_extension *placement =
        api_find_extension(next, PLACEMENT_EXTENSION_STYPE);
    int new_fd = -1;
    struct allocation wanted = {
        .type = type,
        .size = size,
        .start = placement ? map_placed(placement, size, &new_fd) : map_aligned(size, alignment),
    };
    if (wanted.start)
        result = record((struct cpu_context *)handle, &wanted);
    else if (type == ZE_MEMORY_TYPE_HOST)
        result = ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    else
        result = ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;

    if (result != ZE_RESULT_SUCCESS) {
        allocation_fini(&wanted);
        close_fd(&new_fd);
        return result;
    }
    *pointer = wanted.start;
    if (new_fd >= 0)
        *placement->fd = new_fd;
    return result;
}

static ze_result_t import(ze_context_handle_t handle, const void *next, void *memory, size_t size,
                          void **pointer)
{
    ze_result_t result = check_request(next, size, 0);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    /* msync fails unless the address starts a page and the whole range is mapped. */
    if (size % page_bytes() != 0 || msync(memory, size, MS_ASYNC) != 0)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;

    struct allocation wanted = {
        .type = ZE_MEMORY_TYPE_HOST,
        .start = memory,
        .size = size,
        .imported = true,
    };
    result = record((struct cpu_context *)handle, &wanted);
    if (result == ZE_RESULT_SUCCESS)
        *pointer = memory;
    return result;
}

static ze_result_t allocate_host(ze_context_handle_t handle, const ze_host_mem_alloc_desc_t *desc,
                                 size_t size, size_t alignment, void **pointer)
{
    const struct external_memmap_desc *memmap =
        api_find_extension(desc->pNext, STRUCTURE_TYPE_EXTERNAL_MEMMAP);
    if (knobs.host_import == HOST_IMPORT_EXTENSION && memmap) {
        if (memmap->size != size)
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;
        return import(handle, desc->pNext, memmap->memory, size, pointer);
    }
    if (knobs.host_import == HOST_IMPORT_FLAG && (desc->flags & HOST_FLAG_USE_POINTER))
        return import(handle, desc->pNext, *pointer, size, pointer);
    return allocate(handle, ZE_MEMORY_TYPE_HOST, desc->pNext, size, alignment, pointer);
}

static ze_result_t allocate_device(ze_context_handle_t handle,
                                   const ze_device_mem_alloc_desc_t *desc, size_t size,
                                   size_t alignment, UNUSED ze_device_handle_t device,
                                   void **pointer)
{
    return allocate(handle, ZE_MEMORY_TYPE_DEVICE, desc->pNext, size, alignment, pointer);
}

static ze_result_t allocate_shared(ze_context_handle_t handle,
                                   const ze_device_mem_alloc_desc_t *device_desc,
                                   const ze_host_mem_alloc_desc_t *host_desc, size_t size,
                                   size_t alignment, UNUSED ze_device_handle_t device,
                                   void **pointer)
{
    const void *next = device_desc->pNext ? device_desc->pNext : host_desc->pNext;
    return allocate(handle, ZE_MEMORY_TYPE_SHARED, next, size, alignment, pointer);
}

static ze_result_t free_memory(ze_context_handle_t handle, void *pointer)
{
    struct cpu_context *context = (struct cpu_context *)handle;
    pthread_mutex_lock(&context->lock);
    struct allocation *allocation = map_remove(&context->allocations, (uintptr_t)pointer);
    pthread_mutex_unlock(&context->lock);
    if (!allocation)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    allocation_free(allocation);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_allocation_properties(ze_context_handle_t handle, const void *pointer,
                                             ze_memory_allocation_properties_t *properties,
                                             ze_device_handle_t *device)
{
    if (api_find_extension(properties->pNext, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD))
        return ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION;

    struct allocation found;
    if (!find_at_or_below((struct cpu_context *)handle, pointer, &found) ||
        (uintptr_t)pointer - (uintptr_t)found.start >= found.size)
        found = (struct allocation){.type = ZE_MEMORY_TYPE_UNKNOWN};
    properties->type = found.type;
    properties->id = found.id;
    properties->pageSize = page_bytes();
    if (device) {
        bool on_device = found.type == ZE_MEMORY_TYPE_DEVICE || found.type == ZE_MEMORY_TYPE_SHARED;
        *device = on_device ? device_handle() : NULL;
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_status(UNUSED ze_context_handle_t handle)
{
    return device_is_lost() ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
}

static ze_result_t create(UNUSED ze_driver_handle_t driver, UNUSED const ze_context_desc_t *desc,
                          ze_context_handle_t *handle)
{
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    struct cpu_context *context = calloc(1, sizeof *context);
    if (!context)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    pthread_mutex_init(&context->lock, NULL);
    *handle = (ze_context_handle_t)context;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy(ze_context_handle_t handle)
{
    struct cpu_context *context = (struct cpu_context *)handle;
    for (struct allocation *allocation; (allocation = map_remove_last(&context->allocations));)
        allocation_free(allocation);
    map_fini(&context->allocations);
    pthread_mutex_destroy(&context->lock);
    free(context);
    return ZE_RESULT_SUCCESS;
}

void context_fill_table(ze_context_dditable_t *table)
{
    table->pfnCreate = create;
    table->pfnDestroy = destroy;
    table->pfnGetStatus = get_status;
}

void context_fill_memory_table(ze_mem_dditable_t *table)
{
    table->pfnAllocShared = allocate_shared;
    table->pfnAllocDevice = allocate_device;
    table->pfnAllocHost = allocate_host;
    table->pfnFree = free_memory;
    table->pfnGetAllocProperties = get_allocation_properties;
}
