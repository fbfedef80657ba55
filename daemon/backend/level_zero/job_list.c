#include "daemon/backend/level_zero/job_list.h"

#include <inttypes.h>

#include "daemon/backend/level_zero/device.h"
#include "daemon/backend/level_zero/fill.h"
#include "daemon/backend/level_zero/module.h"
#include "proto/job/region.h"

/* The most that one side of a region may span. Intel's kernels keep offsets in 32 bits. */
#define BOX_EXTENT_BYTES (2ULL << 30)

/* Of a region that goes row by row. Each is a command, which takes the worker's time and memory. */
#define MAX_SINGLE_ROWS 16384

/* The events of one command. */
struct links {
    ze_event_handle_t signal;
    uint32_t wait_count;
    ze_event_handle_t *waits;
};

bool job_list_give_up(struct failure *failure)
{
    failure->code = XPUD__CODE__DEVICE_FAULT;
    return false;
}

/* What a regular list has taken so far does not run, but an immediate one has started it. */
static bool fail_midway(const struct job_list *list, struct failure *failure)
{
    return list->is_regular ? false : job_list_give_up(failure);
}

bool job_list_relay(struct job_list *list, ze_event_handle_t wait, ze_event_handle_t signal,
                    struct failure *failure)
{
    return api_check(zeCommandListAppendBarrier(list->handle, signal, wait ? 1 : 0, &wait),
                     "order the jobs", failure);
}

/* Only a barrier with no events to wait for waits for all earlier commands. */
static bool append_barrier(struct job_list *list, ze_event_handle_t signal, struct failure *failure)
{
    return job_list_relay(list, NULL, signal, failure);
}

static bool append_launch(struct job_list *list, const struct backend_job *job, struct links links,
                          struct failure *failure)
{
    const struct launch_plan *plan = job->launch.plan;
    ze_kernel_handle_t kernel =
        module_prepare(job->launch.module, job->launch.kernel, plan, failure);
    if (!kernel)
        return false;
    ze_group_count_t groups = {plan->group_count[0], plan->group_count[1], plan->group_count[2]};
    ze_result_t result = zeCommandListAppendLaunchKernel(
        list->handle, kernel, &groups, links.signal, links.wait_count, links.waits);
    if (result == ZE_RESULT_ERROR_INVALID_ARGUMENT && list->device->context.drops_double_kernels)
        return fail(failure, UNSUPPORTED,
                    "the driver refuses the kernel, as it does any that uses double precision, "
                    "which this device lacks");
    return api_check(result, "launch the kernel", failure);
}

static bool append_box(struct job_list *list, const struct region *box, struct links links,
                       struct failure *failure)
{
    const struct region_side *to = &box->destination;
    const struct region_side *from = &box->source;
    ze_result_t result;
    if (box->rows == 1) {
        result = zeCommandListAppendMemoryCopy(list->handle, address_to_pointer(to->address),
                                               address_to_pointer(from->address), box->row_bytes,
                                               links.signal, links.wait_count, links.waits);
    } else {
        const ze_copy_region_t shape = {.width = (uint32_t)box->row_bytes,
                                        .height = (uint32_t)box->rows,
                                        .depth = box->slices > 1 ? (uint32_t)box->slices : 0};
        result = zeCommandListAppendMemoryCopyRegion(
            list->handle, address_to_pointer(to->address), &shape, (uint32_t)to->row_pitch,
            (uint32_t)to->slice_pitch, address_to_pointer(from->address), &shape,
            (uint32_t)from->row_pitch, (uint32_t)from->slice_pitch, links.signal, links.wait_count,
            links.waits);
    }
    return api_check(result, "start the copy", failure);
}

/* How much of it one command can take: some slices, some rows, or else one row of any length. */
static uint64_t box_bytes(const struct region *region)
{
    uint64_t slices =
        BOX_EXTENT_BYTES / MAX(region->destination.slice_pitch, region->source.slice_pitch);
    uint64_t rows = BOX_EXTENT_BYTES / MAX(region->destination.row_pitch, region->source.row_pitch);
    return region->row_bytes * (slices ? slices * region->rows : MIN(MAX(rows, 1), region->rows));
}

/*
 * Before 26.01, Intel's driver pins only as much of an unregistered side as the rows would take
 * with no gaps between them.
 */
static bool needs_single_rows(const struct allocator *allocator, const struct region *region,
                              const struct region_side *side)
{
    return allocator->method == IMPORT_NOTHING &&
           region_extent(region, side) > region_bytes(region) &&
           allocator_is_foreign(allocator, side->address);
}

static bool plan_copy(const struct job_list *list, const struct region *region,
                      uint64_t *most_bytes, struct failure *failure)
{
    const struct allocator *allocator = &list->device->allocator;
    bool singly = needs_single_rows(allocator, region, &region->destination) ||
                  needs_single_rows(allocator, region, &region->source);
    uint64_t rows = region->rows * region->slices;
    *most_bytes = singly ? region->row_bytes : box_bytes(region);
    return !singly || rows <= MAX_SINGLE_ROWS ||
           fail(failure, LIMIT,
                "the region has %" PRIu64 " rows, and with gaps in host or shared memory this "
                "driver's limit is %d",
                rows, MAX_SINGLE_ROWS);
}

static bool append_step(struct job_list *list, const struct fill_plan *plan, struct fill_step step,
                        struct links links, struct failure *failure)
{
    ze_result_t result;
    if (step.source) {
        result =
            zeCommandListAppendMemoryCopy(list->handle, step.destination, step.source, step.size,
                                          links.signal, links.wait_count, links.waits);
    } else {
        list->wide_fills += plan->width > 1;
        result = zeCommandListAppendMemoryFill(list->handle, step.destination, plan->pattern,
                                               plan->width, step.size, links.signal,
                                               links.wait_count, links.waits);
    }
    return api_check(result, "start the fill", failure);
}

static bool plan_fill(const struct job_list *list, struct fill_plan *plan, struct seeds *seeds,
                      uint32_t index, struct failure *failure)
{
    const struct backend_device *device = list->device;
    if (fill_plan_suits(plan, device->context.compute.max_pattern_bytes) &&
        !allocator_is_foreign(&device->allocator, plan->destination) &&
        (plan->width == 1 || list->wide_fills < WIDE_FILLS_PER_LIST))
        return true;
    uint8_t *seed = seeds_get(seeds, &device->context, index, failure);
    if (seed)
        fill_plan_use_seed(plan, seed);
    return seed != NULL;
}

static bool append_later_steps(struct job_list *list, struct fill_plan *plan, ze_event_handle_t end,
                               struct failure *failure)
{
    while (plan->done < plan->size) {
        struct fill_step step = fill_plan_next(plan);
        struct links links = {.signal = plan->done == plan->size ? end : NULL};
        if (!append_barrier(list, NULL, failure) || !append_step(list, plan, step, links, failure))
            return fail_midway(list, failure);
    }
    return true;
}

/* For the first command of a job. `end` is for one that is also the chain's last. */
static struct links link_first(struct chain *chain, ze_event_handle_t end)
{
    if (chain->job_count > 0)
        return (struct links){0};
    chain->signals_begin = chain->begin && !end;
    return (struct links){end ? end : chain->begin, chain->wait ? 1 : 0, &chain->wait};
}

static bool append_copy(struct chain *chain, const Xpud__Copy *copy, ze_event_handle_t end,
                        struct failure *failure)
{
    struct job_list *list = chain->list;
    const struct region region = region_of_copy(copy);
    uint64_t size = region_bytes(&region);
    uint64_t most_bytes;
    if (!plan_copy(list, &region, &most_bytes, failure))
        return false;
    struct region box = region_cut(&region, 0, most_bytes);
    uint64_t done = region_bytes(&box);
    if (!append_box(list, &box, link_first(chain, done == size ? end : NULL), failure))
        return false;
    while (done < size) {
        box = region_cut(&region, done, most_bytes);
        done += region_bytes(&box);
        struct links links = {.signal = done == size ? end : NULL};
        if (!append_barrier(list, NULL, failure) || !append_box(list, &box, links, failure))
            return fail_midway(list, failure);
    }
    return true;
}

static bool append_transfer(struct chain *chain, struct backend_module *kernels,
                            const struct backend_job *job, ze_event_handle_t end,
                            struct failure *failure)
{
    struct transfer_launch launch;
    transfer_launch_init(&launch, kernels, job);
    return append_launch(chain->list, &launch.job, link_first(chain, end), failure);
}

static bool append_job(struct chain *chain, const struct backend_job *job, struct seeds *seeds,
                       uint32_t seed, ze_event_handle_t end, struct failure *failure)
{
    if (job->kind == JOB_KIND_KERNEL)
        return append_launch(chain->list, job, link_first(chain, end), failure);
    struct backend_module *kernels =
        transfer_kernels_get(&chain->list->device->allocator.transfer, TRANSFER_FOR_JOBS);
    if (kernels)
        return append_transfer(chain, kernels, job, end, failure);
    if (job->kind == JOB_KIND_COPY)
        return append_copy(chain, job->copy, end, failure);

    struct fill_plan plan = fill_plan_make(job->fill);
    if (!plan_fill(chain->list, &plan, seeds, seed, failure))
        return false;
    struct fill_step first = fill_plan_next(&plan);
    struct links links = link_first(chain, plan.done == plan.size ? end : NULL);
    return append_step(chain->list, &plan, first, links, failure) &&
           append_later_steps(chain->list, &plan, end, failure);
}

bool chain_add(struct chain *chain, const struct backend_job *job, struct seeds *seeds,
               uint32_t seed, struct failure *failure)
{
    if (chain->job_count > 0 && !append_barrier(chain->list, NULL, failure))
        return false;
    if (!append_job(chain, job, seeds, seed, NULL, failure))
        return false;
    chain->job_count++;
    return true;
}

bool chain_finish(struct chain *chain, struct failure *failure)
{
    return append_barrier(chain->list, chain->end, failure) || fail_midway(chain->list, failure);
}

bool chain_add_only(struct chain *chain, const struct backend_job *job, struct seeds *seeds,
                    uint32_t seed, struct failure *failure)
{
    return append_job(chain, job, seeds, seed, chain->end, failure);
}
