/* A kernel's work-group: checking the one that the program sets, and suggesting one. */
#include <string.h>

#include "client/level_zero/module/kernel.h"
#include "proto/base/util.h"

/* Large enough to fill a GPU's schedulers, small enough to spread over a CPU's cores. */
#define SUGGESTED_ITEMS 256

static ze_result_t check_group(ze_kernel_handle_t kernel, const uint32_t group[3])
{
    const ze_result_t refused = ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
    const xpud_kernel_info *info = kernel->info;
    const uint32_t *required = info->required_group;
    if (required[0] && memcmp(required, group, sizeof info->required_group) != 0)
        return result_fail(refused, "a work-group must be %ux%ux%u, not %ux%ux%u, in kernel %s",
                           required[0], required[1], required[2], group[0], group[1], group[2],
                           info->name);
    for (int axis = 0; axis < 3; axis++) {
        uint32_t limit = kernel->device->max_work_item_sizes[axis];
        if (group[axis] == 0 || group[axis] > limit)
            return result_fail(refused,
                               "a work-group has 1 to %u work-items in %c on this device, not %u",
                               limit, "xyz"[axis], group[axis]);
    }
    if ((uint64_t)group[0] * group[1] * group[2] > info->max_group_size)
        return result_fail(
            refused, "a work-group of %ux%ux%u is over the limit of %u work-items of kernel %s",
            group[0], group[1], group[2], info->max_group_size, info->name);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetGroupSize(ze_kernel_handle_t hKernel, uint32_t groupSizeX,
                                 uint32_t groupSizeY, uint32_t groupSizeZ)
{
    if (!handle_is(hKernel, HANDLE_KERNEL))
        return result_bad_handle();
    const uint32_t group[3] = {groupSizeX, groupSizeY, groupSizeZ};
    ze_result_t result = check_group(hKernel, group);
    if (!result)
        memcpy(hKernel->group, group, sizeof group);
    return result;
}

static uint32_t largest_divisor(uint32_t number, uint32_t at_most)
{
    uint32_t divisor = MAX(MIN(number, at_most), 1);
    while (number % divisor)
        divisor--;
    return divisor;
}

/* Returns the least size that leaves no more groups than the device allows, or 1 if none does. */
static uint32_t least_size(ze_kernel_handle_t kernel, int axis, uint32_t items, uint32_t room)
{
    uint32_t limit = MIN(room, kernel->device->max_work_item_sizes[axis]);
    for (uint32_t size = (items - 1) / kernel->device->max_work_groups[axis] + 1; size <= limit;
         size++) {
        if (items % size == 0)
            return size;
    }
    return 1;
}

/* NVIDIA allows few groups in y and z, so each axis first gets what it needs. Then x grows. */
static void suggest_group(ze_kernel_handle_t kernel, const uint32_t items[3], uint32_t group[3])
{
    uint32_t taken = 1;
    for (int axis = 0; axis < 3; axis++) {
        group[axis] = least_size(kernel, axis, items[axis], kernel->info->max_group_size / taken);
        taken *= group[axis];
    }
    uint32_t room = MIN(kernel->info->max_group_size, SUGGESTED_ITEMS) / taken;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t limit = kernel->device->max_work_item_sizes[axis] / group[axis];
        uint32_t factor = largest_divisor(items[axis] / group[axis], MIN(room, limit));
        group[axis] *= factor;
        room /= factor;
    }
}

ze_result_t zeKernelSuggestGroupSize(ze_kernel_handle_t hKernel, uint32_t globalSizeX,
                                     uint32_t globalSizeY, uint32_t globalSizeZ,
                                     uint32_t *groupSizeX, uint32_t *groupSizeY,
                                     uint32_t *groupSizeZ)
{
    if (!handle_is(hKernel, HANDLE_KERNEL))
        return result_bad_handle();
    if (!groupSizeX || !groupSizeY || !groupSizeZ)
        return result_null_pointer();
    /* DPC++ asks for an empty range too, and divides by the answer. */
    const uint32_t items[3] = {MAX(globalSizeX, 1), MAX(globalSizeY, 1), MAX(globalSizeZ, 1)};
    uint32_t group[3];
    memcpy(group, hKernel->info->required_group, sizeof group);
    if (!group[0])
        suggest_group(hKernel, items, group);
    *groupSizeX = group[0];
    *groupSizeY = group[1];
    *groupSizeZ = group[2];
    return ZE_RESULT_SUCCESS;
}
