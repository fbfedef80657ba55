#include "daemon/backend/level_zero/job_list.h"

#include <inttypes.h>

#include "daemon/backend/level_zero/device.h"
#include "daemon/backend/level_zero/fill.h"
#include "daemon/backend/level_zero/module.h"
#include "proto/job/region.h"

/*
 * The most address range that one region command may cover, in its source or its destination.
 * Intel's copy kernels keep offsets in 32 bits.
 */
#define BOX_EXTENT_BYTES (2ULL << 30)

/*
 * The most rows of a region that must be copied row by row. Each row is a command, which takes the
 * worker's time and memory.
 */
#define MAX_SINGLE_ROWS 16384

/* The event that one command signals, and the events that it waits for. */
struct command_events {
    ze_event_handle_t signal;
    uint32_t wait_count;
    ze_event_handle_t *waits;
};

bool job_list_fail_as_device_lost(struct failure *failure)
{
    failure->code = XPUD__CODE__DEVICE_FAULT;
    return false;
}

/*
 * Fails a job of which some commands are already on the list. A regular list has not run them, but
 * an immediate list has started them, and so its device counts as lost.
 */
static bool fail_midway(const struct job_list *list, struct failure *failure)
{
    return list->is_regular ? false : job_list_fail_as_device_lost(failure);
}

bool job_list_signal_after(struct job_list *list, ze_event_handle_t wait, ze_event_handle_t signal,
                           struct failure *failure)
{
    return api_check(zeCommandListAppendBarrier(list->handle, signal, wait ? 1 : 0, &wait),
                     "order the jobs", failure);
}

/* Appends a barrier that waits for all earlier commands, which it does only if given no events. */
static bool append_barrier(struct job_list *list, ze_event_handle_t signal, struct failure *failure)
{
    return job_list_signal_after(list, NULL, signal, failure);
}

static bool append_launch(struct job_list *list, const struct backend_job *job,
                          struct command_events events, struct failure *failure)
{
    const struct launch_plan *plan = job->launch.plan;
    struct level_zero_module *module = (struct level_zero_module *)job->launch.module;
    ze_kernel_handle_t kernel =
        level_zero_module_prepare_launch(module, job->launch.kernel, plan, failure);
    if (!kernel)
        return false;
    ze_group_count_t groups = {plan->group_count[0], plan->group_count[1], plan->group_count[2]};
    ze_result_t result = zeCommandListAppendLaunchKernel(
        list->handle, kernel, &groups, events.signal, events.wait_count, events.waits);
    if (result == ZE_RESULT_ERROR_INVALID_ARGUMENT && list->device->context.drops_double_kernels)
        return fail(failure, UNSUPPORTED,
                    "the driver refuses the kernel, as it does any that uses double precision, "
                    "which this device lacks");
    return api_check(result, "launch the kernel", failure);
}

static bool append_box(struct job_list *list, const struct region *box,
                       struct command_events events, struct failure *failure)
{
    const struct region_side *to = &box->destination;
    const struct region_side *from = &box->source;
    ze_result_t result;
    if (box->rows == 1) {
        result = zeCommandListAppendMemoryCopy(list->handle, address_to_pointer(to->address),
                                               address_to_pointer(from->address), box->row_bytes,
                                               events.signal, events.wait_count, events.waits);
    } else {
        const ze_copy_region_t shape = {.width = (uint32_t)box->row_bytes,
                                        .height = (uint32_t)box->rows,
                                        .depth = box->slices > 1 ? (uint32_t)box->slices : 0};
        result = zeCommandListAppendMemoryCopyRegion(
            list->handle, address_to_pointer(to->address), &shape, (uint32_t)to->row_pitch,
            (uint32_t)to->slice_pitch, address_to_pointer(from->address), &shape,
            (uint32_t)from->row_pitch, (uint32_t)from->slice_pitch, events.signal,
            events.wait_count, events.waits);
    }
    return api_check(result, "start the copy", failure);
}

/*
 * How many bytes of the region one command can copy: some whole slices, some whole rows, or else
 * one row of any length.
 */
static uint64_t box_bytes(const struct region *region)
{
    uint64_t slices =
        BOX_EXTENT_BYTES / MAX(region->destination.slice_pitch, region->source.slice_pitch);
    uint64_t rows = BOX_EXTENT_BYTES / MAX(region->destination.row_pitch, region->source.row_pitch);
    return region->row_bytes * (slices ? slices * region->rows : MIN(MAX(rows, 1), region->rows));
}

/*
 * Whether a region must be copied row by row. Before release 26.01, Intel's driver pins too little
 * of unregistered host memory: only as much as the rows would take with no gaps between them.
 */
static bool needs_single_rows(const struct level_zero_allocator *allocator,
                              const struct region *region, const struct region_side *side)
{
    return allocator->method == IMPORT_NOTHING &&
           region_extent(region, side) > region_bytes(region) &&
           allocator_is_unknown_to_driver(allocator, side->address);
}

static bool plan_copy(const struct job_list *list, const struct region *region,
                      uint64_t *most_bytes, struct failure *failure)
{
    const struct level_zero_allocator *allocator = &list->device->allocator;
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
                        struct command_events events, struct failure *failure)
{
    ze_result_t result;
    if (step.source) {
        result =
            zeCommandListAppendMemoryCopy(list->handle, step.destination, step.source, step.size,
                                          events.signal, events.wait_count, events.waits);
    } else {
        list->wide_fills += plan->width > 1;
        result = zeCommandListAppendMemoryFill(list->handle, step.destination, plan->pattern,
                                               plan->width, step.size, events.signal,
                                               events.wait_count, events.waits);
    }
    return api_check(result, "start the fill", failure);
}

static bool plan_fill(const struct job_list *list, struct fill_plan *plan,
                      struct pattern_buffers *pattern_buffers, uint32_t index,
                      struct failure *failure)
{
    const struct level_zero_device *device = list->device;
    if (fill_plan_suits(plan, device->context.compute.max_pattern_bytes) &&
        !allocator_is_unknown_to_driver(&device->allocator, plan->destination) &&
        (plan->width == 1 || list->wide_fills < WIDE_FILLS_PER_LIST))
        return true;
    uint8_t *buffer = pattern_buffers_get(pattern_buffers, &device->context, index, failure);
    if (buffer)
        fill_plan_use_copies(plan, buffer);
    return buffer != NULL;
}

static bool append_later_steps(struct job_list *list, struct fill_plan *plan, ze_event_handle_t end,
                               struct failure *failure)
{
    while (plan->done < plan->size) {
        struct fill_step step = fill_plan_next(plan);
        struct command_events events = {.signal = plan->done == plan->size ? end : NULL};
        if (!append_barrier(list, NULL, failure) || !append_step(list, plan, step, events, failure))
            return fail_midway(list, failure);
    }
    return true;
}

/*
 * Returns the events for a job's first command, of which only the chain's first job has any. `end`
 * is NULL unless this command is also the chain's last.
 */
static struct command_events first_command_events(struct job_chain *chain, ze_event_handle_t end)
{
    if (chain->job_count > 0)
        return (struct command_events){0};
    chain->signals_begin = chain->begin && !end;
    return (struct command_events){end ? end : chain->begin, chain->wait ? 1 : 0, &chain->wait};
}

static bool append_copy(struct job_chain *chain, const Xpud__Copy *copy, ze_event_handle_t end,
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
    if (!append_box(list, &box, first_command_events(chain, done == size ? end : NULL), failure))
        return false;
    while (done < size) {
        box = region_cut(&region, done, most_bytes);
        done += region_bytes(&box);
        struct command_events events = {.signal = done == size ? end : NULL};
        if (!append_barrier(list, NULL, failure) || !append_box(list, &box, events, failure))
            return fail_midway(list, failure);
    }
    return true;
}

static bool append_transfer(struct job_chain *chain, struct level_zero_module *kernels,
                            const struct backend_job *job, ze_event_handle_t end,
                            struct failure *failure)
{
    struct transfer_launch launch;
    transfer_launch_init(&launch, kernels, job);
    return append_launch(chain->list, &launch.job, first_command_events(chain, end), failure);
}

static bool append_job(struct job_chain *chain, const struct backend_job *job,
                       struct pattern_buffers *pattern_buffers, uint32_t buffer_index,
                       ze_event_handle_t end, struct failure *failure)
{
    if (job->kind == JOB_KIND_KERNEL)
        return append_launch(chain->list, job, first_command_events(chain, end), failure);
    struct level_zero_module *kernels =
        transfer_kernels_get(&chain->list->device->allocator.transfer, TRANSFER_FOR_JOBS);
    if (kernels)
        return append_transfer(chain, kernels, job, end, failure);
    if (job->kind == JOB_KIND_COPY)
        return append_copy(chain, job->copy, end, failure);

    struct fill_plan plan = fill_plan_make(job->fill);
    if (!plan_fill(chain->list, &plan, pattern_buffers, buffer_index, failure))
        return false;
    struct fill_step first = fill_plan_next(&plan);
    struct command_events events = first_command_events(chain, plan.done == plan.size ? end : NULL);
    return append_step(chain->list, &plan, first, events, failure) &&
           append_later_steps(chain->list, &plan, end, failure);
}

bool job_chain_add(struct job_chain *chain, const struct backend_job *job,
                   struct pattern_buffers *pattern_buffers, uint32_t buffer_index,
                   struct failure *failure)
{
    if (chain->job_count > 0 && !append_barrier(chain->list, NULL, failure))
        return false;
    if (!append_job(chain, job, pattern_buffers, buffer_index, NULL, failure))
        return false;
    chain->job_count++;
    return true;
}

bool job_chain_finish(struct job_chain *chain, struct failure *failure)
{
    return append_barrier(chain->list, chain->end, failure) || fail_midway(chain->list, failure);
}

bool job_chain_add_only(struct job_chain *chain, const struct backend_job *job,
                        struct pattern_buffers *pattern_buffers, uint32_t buffer_index,
                        struct failure *failure)
{
    return append_job(chain, job, pattern_buffers, buffer_index, chain->end, failure);
}
