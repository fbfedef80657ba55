#include "tests/bench/sides/cuda_table.h"

#include <dlfcn.h>
#include <string.h>

#include "proto/base/util.h"

struct cuda_table cuda_more;

bool cuda_check(enum cu_result result, const char *what, struct failure *failure)
{
    return result == CU_OK || fail_cuda(failure, result, "cannot %s", what);
}

bool cuda_table_load(struct failure *failure)
{
    static const struct {
        const char *name;
        void *client;
    } entry_points[] = {
        {"cuDevicePrimaryCtxSetFlags_v2", &cuda_more.context_flags},
        {"cuMemGetInfo_v2", &cuda_more.memory_info},
        {"cuMemAlloc_v2", &cuda_more.device_alloc},
        {"cuMemFree_v2", &cuda_more.device_free},
        {"cuDeviceGetDefaultMemPool", &cuda_more.default_pool},
        {"cuMemPoolSetAttribute", &cuda_more.pool_set},
        {"cuMemAllocAsync", &cuda_more.pool_alloc},
        {"cuMemFreeAsync", &cuda_more.pool_free},
    };
    _Static_assert(LENGTH(entry_points) * sizeof(void *) == sizeof cuda_more, "each has a name");
    if (!cuda_load(CUDA_LIBRARY, failure))
        return false;
    void *driver = dlopen(CUDA_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!driver)
        return fail(failure, NO_DEVICE, "%s", dlerror());
    for (size_t i = 0; i < LENGTH(entry_points); i++) {
        void *function = dlsym(driver, entry_points[i].name);
        if (!function)
            return fail(failure, NO_DEVICE, "the NVIDIA driver has no %s", entry_points[i].name);
        memcpy(entry_points[i].client, &function, sizeof function);
    }
    return true;
}
