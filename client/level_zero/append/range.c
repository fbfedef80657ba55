#include "client/level_zero/append/range.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/uio.h>

/* Another context's device memory is mapped, but not readable. A migrating block can be touched. */
static bool host_can_read(uintptr_t address)
{
    char byte;
    const struct iovec to = {&byte, 1};
    const struct iovec from = {address_to_pointer(address), 1};
    if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1)
        return true;
    if (errno == EFAULT)
        return migration_manages(from.iov_base);
    /* A sandbox may deny that call. */
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    return msync(address_to_pointer(address & ~(page - 1)), 1, MS_ASYNC) == 0;
}

ze_result_t range_check(ze_context_handle_t context, const void *start, size_t size,
                        const char *role, bool *plain)
{
    *plain = false;
    if (!start)
        return result_null_pointer();
    if (size == 0)
        return ZE_RESULT_SUCCESS;
    uintptr_t first = (uintptr_t)start;
    xpud_pointer_info block = xpud_pointer_query(context->backing, start);
    *plain = block.kind == XPUD_MEMORY_UNKNOWN;
    if (!*plain && size > (uintptr_t)block.base + block.size - first)
        return result_fail(ZE_RESULT_ERROR_INVALID_SIZE,
                           "%s: %zu bytes at %p go past the end of an allocation of %zu bytes",
                           role, size, start, block.size);
    if (*plain &&
        (size > UINTPTR_MAX - first || !host_can_read(first) || !host_can_read(first + size - 1)))
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT,
                           "%s: %zu bytes at %p are neither this context's memory nor the host's",
                           role, size, start);
    return ZE_RESULT_SUCCESS;
}
