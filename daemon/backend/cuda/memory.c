#include "daemon/backend/cuda/memory.h"

#include <fcntl.h>

#include "daemon/backend/cuda/blocking_copy.h"
#include "daemon/backend/cuda/device.h"
#include "daemon/backend/cuda/discovery.h"
#include "proto/base/text.h"

/* A slab's `state` points here if it is a registered mapping, and is NULL for device memory. */
static char registered;

bool cuda_memory_import(struct cuda_device *device, struct backend_memory *memory,
                        struct failure *failure)
{
    if (!cuda_device_enter(device, failure))
        return false;
    unsigned flags = CU_REGISTER_MAPPED;
    if (memory->device_read_only && cuda_attribute(device->handle, CU_DEVICE_REGISTERS_READ_ONLY))
        flags |= CU_REGISTER_READ_ONLY;
    enum cu_result result =
        cuda.host_register(address_to_pointer(memory->address), memory->size, flags);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot pin %s of host memory",
                         text_bytes(memory->size).text);
    memory->copies_only = false;
    memory->state = &registered;
    return true;
}

/*
 * Maps an allocation at the slab's address. The mapping keeps the memory alive, so the caller can
 * then release `handle`.
 */
static bool map_allocation(struct cuda_device *device, struct backend_memory *memory,
                           uint64_t handle, struct failure *failure)
{
    if (!addresses_cover(&device->addresses, memory->address, memory->size, failure))
        return false;
    enum cu_result result = cuda.memory_map(memory->address, memory->size, 0, handle, 0);
    if (result == CU_OK) {
        struct cu_access access = {{CU_LOCATION_DEVICE, device->handle}, CU_ACCESS_READ_WRITE};
        result = cuda.memory_allow(memory->address, memory->size, &access, 1);
        if (result != CU_OK)
            cuda.memory_unmap(memory->address, memory->size);
    }
    memory->state = NULL;
    return result == CU_OK || fail_cuda(failure, result, "cannot map %s of device memory",
                                        text_bytes(memory->size).text);
}

static bool export_allocation(uint64_t handle, int *fd, struct failure *failure)
{
    int exported;
    enum cu_result result = cuda.memory_export(&exported, handle, CU_HANDLE_DESCRIPTOR, 0);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot export device memory as a descriptor");
    *fd = exported;
    return fcntl(*fd, F_SETFD, FD_CLOEXEC) == 0 ||
           fail_errno(failure, "cannot make a descriptor close on exec");
}

bool cuda_memory_create(struct cuda_device *device, struct backend_memory *memory, int *fd,
                        struct failure *failure)
{
    *fd = -1;
    if (!cuda_device_enter(device, failure))
        return false;
    struct cu_allocation allocation = {
        .type = CU_ALLOCATION_PINNED,
        .handle_types = CU_HANDLE_DESCRIPTOR,
        .location = {CU_LOCATION_DEVICE, device->handle},
    };
    uint64_t handle;
    enum cu_result result = cuda.memory_create(&handle, memory->size, &allocation, 0);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot allocate %s of device memory",
                         text_bytes(memory->size).text);
    bool created =
        export_allocation(handle, fd, failure) && map_allocation(device, memory, handle, failure);
    cuda.memory_release(handle);
    if (!created)
        close_fd(fd);
    return created;
}

bool cuda_memory_restore(struct cuda_device *device, struct backend_memory *memory, int fd,
                         struct failure *failure)
{
    if (!cuda_device_enter(device, failure))
        return false;
    uint64_t handle;
    enum cu_result result =
        cuda.memory_import(&handle, address_to_pointer((uint64_t)fd), CU_HANDLE_DESCRIPTOR);
    if (result != CU_OK) {
        /*
         * For a descriptor that it did not export, the driver returns CU_UNKNOWN. That usually
         * means a lost device, but here the context still works.
         */
        return fail_cuda(failure, result == CU_UNKNOWN ? CU_INVALID_VALUE : result,
                         "cannot import %s of device memory", text_bytes(memory->size).text);
    }
    bool restored = map_allocation(device, memory, handle, failure);
    cuda.memory_release(handle);
    return restored;
}

bool cuda_memory_zero(struct cuda_device *device, struct backend_memory *memory,
                      struct failure *failure)
{
    return cuda_blocking_zero(device, memory->address, memory->size, failure);
}

void cuda_memory_release(struct cuda_device *device, struct backend_memory *memory)
{
    cuda.context_set(device->context);
    if (memory->state == &registered) {
        cuda_device_wait_idle();
        cuda.host_unregister(address_to_pointer(memory->address));
    } else {
        cuda.memory_unmap(memory->address, memory->size);
    }
}
