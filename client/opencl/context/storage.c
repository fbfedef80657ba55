#include "client/opencl/context/storage.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "client/opencl/context/context.h"
#include "client/opencl/platform/device.h"
#include "proto/base/util.h"

#define MAX_DEVICES 64
#define MOVE_PIECE_BYTES (8U << 20)

/* A range of the storage, which reaches to the start of the next extent. */
struct storage_extent {
    size_t start;
    uint64_t current; /* a bit for each device that is up to date; 0 before any contents */
};

struct storage_block {
    char *_Atomic address;
    bool shared;
    bool borrowed; /* the program's own SVM, which we must not free */
};

struct storage {
    cl_context context;
    size_t size;
    pthread_mutex_t lock;
    struct storage_extent *extents; /* in order; NULL in a context of one device */
    size_t extent_count;
    struct storage_block blocks[];
};

/* A CPU's buffers are shared memory, unless XPUD_OPENCL_BUFFERS=device treats it as a GPU. */
static bool device_wants_shared_memory(cl_device_id device)
{
    const char *choice = secure_getenv("XPUD_OPENCL_BUFFERS");
    return !device->info->is_gpu && !(choice && strcmp(choice, "device") == 0);
}

cl_int storage_new(cl_context context, size_t size, void *svm, struct storage **storage)
{
    cl_uint count = context->device_count;
    if (count > MAX_DEVICES)
        return context_refuse(context, CL_OUT_OF_RESOURCES,
                              "a context with buffers can have %d devices, not %u", MAX_DEVICES,
                              count);
    struct storage *made = calloc(1, sizeof *made + count * sizeof(struct storage_block));
    if (!made)
        return CL_OUT_OF_HOST_MEMORY;
    made->context = context;
    made->size = size;
    pthread_mutex_init(&made->lock, NULL);
    for (cl_uint i = 0; i < count; i++)
        made->blocks[i].shared = device_wants_shared_memory(context->devices[i]);
    if (svm)
        made->blocks[0] = (struct storage_block){svm, true, true};
    made->extents = count > 1 ? calloc(1, sizeof(struct storage_extent)) : NULL;
    if (count > 1 && !made->extents) {
        storage_free(made);
        return CL_OUT_OF_HOST_MEMORY;
    }
    made->extent_count = count > 1;
    *storage = made;
    return CL_SUCCESS;
}

void storage_free(struct storage *storage)
{
    if (!storage)
        return;
    for (cl_uint i = 0; i < storage->context->device_count; i++) {
        if (!storage->blocks[i].borrowed)
            xpud_free(storage->context->backing[i], storage->blocks[i].address);
    }
    pthread_mutex_destroy(&storage->lock);
    free(storage->extents);
    free(storage);
}

bool storage_is_shared(const struct storage *storage, cl_uint device)
{
    return storage->blocks[device].shared;
}

cl_int storage_report(const struct storage *storage, xpud_status status)
{
    if (!context_report(storage->context, status))
        return CL_SUCCESS;
    return context_is_shortage(status) ? CL_MEM_OBJECT_ALLOCATION_FAILURE : CL_OUT_OF_RESOURCES;
}

xpud_status storage_reserve(struct storage *storage, cl_uint device, char **block)
{
    struct storage_block *own = &storage->blocks[device];
    xpud_status status = XPUD_OK;
    if (!own->address) {
        pthread_mutex_lock(&storage->lock);
        void *address = own->address;
        if (!address)
            status = context_alloc(storage->context, device,
                                   own->shared ? XPUD_MEMORY_SHARED : XPUD_MEMORY_DEVICE,
                                   storage->size, 0, &address);
        own->address = address;
        pthread_mutex_unlock(&storage->lock);
    }
    *block = own->address;
    return status;
}

/* Copies between the device's block and host memory, in either direction. */
static xpud_status copy_with_host(struct storage *storage, cl_uint device, void *destination,
                                  const void *source, size_t size)
{
    if (!storage->blocks[device].shared)
        return copy_queues_copy(storage->context->copy_queues, device, destination, source, size);
    if (destination != source)
        memcpy(destination, source, size);
    return XPUD_OK;
}

cl_int storage_fill(struct storage *storage, const void *contents)
{
    if (storage->extents)
        storage->extents[0].current = 1;
    xpud_status status =
        copy_with_host(storage, 0, storage->blocks[0].address, contents, storage->size);
    if (status != XPUD_ERROR_BAD_POINTER)
        return storage_report(storage, status);
    storage_report(storage, status);
    return CL_INVALID_HOST_PTR;
}

/* ---- Several devices. The lock is held. ---- */

/* Copies a range between two devices through `bounce`, at most MOVE_PIECE_BYTES at a time. */
static xpud_status migrate_range(struct storage *storage, cl_uint to, cl_uint from, size_t start,
                                 size_t end, char *bounce)
{
    xpud_status status = XPUD_OK;
    for (size_t size; start < end && !status; start += size) {
        size = MIN(end - start, MOVE_PIECE_BYTES);
        status = copy_with_host(storage, from, bounce, storage->blocks[from].address + start, size);
        if (!status)
            status = copy_with_host(storage, to, storage->blocks[to].address + start, bounce, size);
    }
    return status;
}

/* Makes an extent start at `offset`, and returns its index. The array has room for one more. */
static size_t split_extent_at(struct storage *storage, size_t offset)
{
    struct storage_extent *extents = storage->extents;
    size_t i = 0;
    while (i < storage->extent_count && extents[i].start < offset)
        i++;
    if (offset == storage->size || (i < storage->extent_count && extents[i].start == offset))
        return i;
    memmove(&extents[i + 1], &extents[i], (storage->extent_count++ - i) * sizeof *extents);
    extents[i] = (struct storage_extent){offset, extents[i - 1].current};
    return i;
}

static void merge_equal_extents(struct storage *storage)
{
    size_t kept = 1;
    for (size_t i = 1; i < storage->extent_count; i++) {
        if (storage->extents[i].current != storage->extents[kept - 1].current)
            storage->extents[kept++] = storage->extents[i];
    }
    storage->extent_count = kept;
}

/* Returns false if malloc fails. A copy's failure goes to `*status`. */
static bool migrate_extents(struct storage *storage, cl_uint device, size_t offset, size_t size,
                            bool writes, xpud_status *status)
{
    struct storage_extent *extents =
        reallocarray(storage->extents, storage->extent_count + 2, sizeof *extents);
    if (!extents)
        return false;
    storage->extents = extents;
    uint64_t own = 1ULL << device;
    char *bounce = NULL;
    size_t i = split_extent_at(storage, offset);
    size_t last = split_extent_at(storage, offset + size);
    for (; i < last; i++) {
        uint64_t current = extents[i].current;
        size_t end = i + 1 < storage->extent_count ? extents[i + 1].start : storage->size;
        if (current && !(current & own)) {
            if (!bounce && !(bounce = malloc(MIN(size, MOVE_PIECE_BYTES))))
                break;
            cl_uint from = (cl_uint)__builtin_ctzll(current);
            *status = migrate_range(storage, device, from, extents[i].start, end, bounce);
            if (*status)
                break;
        }
        extents[i].current = writes ? own : current | own;
    }
    free(bounce);
    merge_equal_extents(storage);
    return i == last || *status;
}

cl_int storage_migrate(struct storage *storage, cl_uint device, size_t offset, size_t size,
                       bool writes)
{
    if (storage->context->device_count == 1)
        return CL_SUCCESS;
    xpud_status status = XPUD_OK;
    pthread_mutex_lock(&storage->lock);
    bool had_memory = migrate_extents(storage, device, offset, size, writes, &status);
    pthread_mutex_unlock(&storage->lock);
    return had_memory ? storage_report(storage, status) : CL_OUT_OF_HOST_MEMORY;
}
