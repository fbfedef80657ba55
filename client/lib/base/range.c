/* The public functions that help to choose a launch's range and work-group. They only calculate. */
#include <inttypes.h>

#include "client/lib/base/error.h"
#include "proto/base/util.h"

/* Larger groups only make a CPU's threads share the work less evenly. */
#define DEFAULT_CPU_GROUP_CAP 256

uint32_t xpud_largest_group(const xpud_device_info *device, const xpud_group_caps *caps)
{
    static const xpud_group_caps defaults = {.cpu = DEFAULT_CPU_GROUP_CAP};
    if (!device)
        return 0;
    if (!caps)
        caps = &defaults;
    uint32_t cap = device->is_gpu ? caps->gpu : caps->cpu;
    return MIN(device->properties->max_work_group_size, cap ? cap : UINT32_MAX);
}

uint64_t xpud_usable_local_memory(const xpud_device_info *device, uint64_t reserve_bytes)
{
    uint64_t size = device ? device->properties->local_mem_size : 0;
    return size - MIN(size, reserve_bytes);
}

static bool cover_axis(uint64_t problem, uint32_t group, uint32_t per_item, uint64_t *global,
                       struct failure *failure)
{
    uint64_t per_group = (uint64_t)group * per_item;
    if (per_group == 0)
        return fail(failure, INVALID_ARGUMENT, "a group's size and the work per item cannot be 0");
    uint64_t groups = problem / per_group + (problem % per_group != 0);
    return !__builtin_mul_overflow(groups, group, global) ||
           fail(failure, BAD_GEOMETRY,
                "%" PRIu64 " rounded up to groups of %u does not fit in 64 bits", problem, group);
}

xpud_status xpud_range_cover(uint32_t dimensions, const uint64_t *problem, const uint32_t *group,
                             const uint32_t *per_item, xpud_range *range)
{
    if (!problem || !group || !range)
        return error_null();
    struct failure failure;
    xpud_range made = {.dimensions = dimensions, .local = {1, 1, 1}, .global = {1, 1, 1}};
    bool ok = (dimensions >= 1 && dimensions <= 3) ||
              fail(&failure, BAD_GEOMETRY, "a range has 1 to 3 dimensions, not %u", dimensions);
    for (uint32_t axis = 0; ok && axis < dimensions; axis++) {
        made.local[axis] = group[axis];
        ok = cover_axis(problem[axis], group[axis], per_item ? per_item[axis] : 1,
                        &made.global[axis], &failure);
    }
    if (ok)
        *range = made;
    return error_unless(ok, &failure);
}

xpud_status xpud_fit_block_size(uint64_t block_count, uint32_t *block_size)
{
    if (!block_size)
        return error_null();
    struct failure failure;
    if (*block_size == 0) {
        fail(&failure, INVALID_ARGUMENT, "a block's size cannot be 0");
    } else if (block_count > INT32_MAX) {
        fail(&failure, BAD_GEOMETRY,
             "%" PRIu64 " blocks do not fit a 32-bit int even with a size of 1", block_count);
    } else {
        while (block_count * *block_size > INT32_MAX)
            *block_size /= 2;
        return XPUD_OK;
    }
    return error_report(&failure);
}
