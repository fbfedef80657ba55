#include "proto/job/geometry.h"

#include <inttypes.h>
#include <string.h>

#include "proto/base/util.h"

/* Large enough to fill a GPU's schedulers, small enough to spread over a CPU's cores. */
#define CHOSEN_GROUP_ITEMS 256
#define LEAST_SPREAD_ITEMS 32

static const char axes[] = "xyz";

static uint32_t largest_divisor(uint64_t number, uint32_t at_most)
{
    uint32_t divisor = (uint32_t)MAX(MIN(number, at_most), 1);
    while (number % divisor)
        divisor--;
    return divisor;
}

static void choose_group(const Xpud__DeviceProperties *device, const Xpud__Kernel *kernel,
                         const uint64_t global[3], uint32_t most_items, uint32_t group[3])
{
    uint32_t room = MIN(kernel->max_group_size, most_items);
    for (int axis = 0; axis < 3; axis++) {
        if (kernel->n_required_group == 3) {
            group[axis] = kernel->required_group[axis];
        } else {
            group[axis] =
                largest_divisor(global[axis], MIN(room, device->max_work_item_sizes[axis]));
            room /= group[axis];
        }
    }
}

void geometry_spread(const Xpud__DeviceProperties *device, const Xpud__Kernel *kernel,
                     const Xpud__Launch *launch, uint32_t group[3])
{
    uint64_t global[3] = {1, 1, 1};
    memcpy(global, launch->global, launch->n_global * sizeof *global);
    double total = (double)global[0] * (double)global[1] * (double)global[2];
    uint32_t items = CHOSEN_GROUP_ITEMS;
    /* A range that fits one group stays whole, since careless kernels rely on that. */
    if (total > CHOSEN_GROUP_ITEMS && strcmp(device->device_type, "gpu") == 0) {
        while (items > LEAST_SPREAD_ITEMS && total / items < device->max_compute_units)
            items /= 2;
    }
    choose_group(device, kernel, global, items, group);
}

static bool check_group(const Xpud__DeviceProperties *device, const Xpud__Kernel *kernel,
                        const uint32_t group[3], struct failure *failure)
{
    const uint32_t *required = kernel->n_required_group == 3 ? kernel->required_group : group;
    if (group[0] != required[0] || group[1] != required[1] || group[2] != required[2])
        return fail(failure, BAD_GEOMETRY, "it requires a work-group of %ux%ux%u, not %ux%ux%u",
                    required[0], required[1], required[2], group[0], group[1], group[2]);
    if ((unsigned __int128)group[0] * group[1] * group[2] > kernel->max_group_size)
        return fail(failure, BAD_GEOMETRY,
                    "a work-group of %ux%ux%u is over its limit of %u work-items on this device",
                    group[0], group[1], group[2], kernel->max_group_size);
    for (int axis = 0; axis < 3; axis++) {
        if (group[axis] == 0 || group[axis] > device->max_work_item_sizes[axis])
            return fail(failure, BAD_GEOMETRY,
                        "a work-group has 1 to %u work-items in %c on this device, not %u",
                        device->max_work_item_sizes[axis], axes[axis], group[axis]);
    }
    return true;
}

static bool plan_offset(const Xpud__Kernel *kernel, const Xpud__Launch *launch,
                        struct launch_plan *plan, struct failure *failure)
{
    if (launch->n_offset && launch->n_offset != launch->n_global)
        return fail(failure, BAD_GEOMETRY, "the range has %zu dimensions but the offset has %zu",
                    launch->n_global, launch->n_offset);
    memset(plan->offset, 0, sizeof plan->offset);
    for (size_t axis = 0; axis < launch->n_offset; axis++) {
        uint64_t offset = launch->offset[axis];
        if (offset && !kernel->takes_offset)
            return fail(failure, UNSUPPORTED, "it cannot take a global offset on this device");
        if (offset > UINT64_MAX - launch->global[axis])
            return fail(failure, BAD_GEOMETRY,
                        "an offset of %" PRIu64 " takes the range in %c past 64 bits", offset,
                        axes[axis]);
        plan->offset[axis] = offset;
    }
    return true;
}

bool geometry_plan(const Xpud__DeviceProperties *device, const Xpud__Kernel *kernel,
                   const Xpud__Launch *launch, struct launch_plan *plan, struct failure *failure)
{
    if (launch->n_global < 1 || launch->n_global > 3)
        return fail(failure, BAD_GEOMETRY, "a range has 1 to 3 dimensions, not %zu",
                    launch->n_global);
    if (launch->n_local && launch->n_local != launch->n_global)
        return fail(failure, BAD_GEOMETRY,
                    "the range has %zu dimensions but the work-group has %zu", launch->n_global,
                    launch->n_local);
    if (!plan_offset(kernel, launch, plan, failure))
        return false;
    plan->dimensions = (uint32_t)launch->n_global;

    uint64_t global[3];
    uint32_t *group = plan->group_size;
    for (size_t axis = 0; axis < 3; axis++) {
        global[axis] = axis < launch->n_global ? launch->global[axis] : 1;
        group[axis] = axis < launch->n_local ? launch->local[axis] : 1;
    }
    if (launch->n_local == 0)
        choose_group(device, kernel, global, CHOSEN_GROUP_ITEMS, group);
    if (!check_group(device, kernel, group, failure))
        return false;

    for (int axis = 0; axis < 3; axis++) {
        uint64_t count = global[axis] / group[axis];
        if (global[axis] % group[axis])
            return fail(failure, BAD_GEOMETRY,
                        "a work-group of %u does not divide the %" PRIu64 " work-items in %c",
                        group[axis], global[axis], axes[axis]);
        if (count > device->max_work_groups[axis])
            return fail(failure, BAD_GEOMETRY,
                        "%" PRIu64 " work-groups of %u in %c are over the device's limit of %u",
                        count, group[axis], axes[axis], device->max_work_groups[axis]);
        plan->group_count[axis] = (uint32_t)count;
    }
    return true;
}
