#include "daemon/backend/level_zero/job_list.h"

#include "daemon/backend/level_zero/device.h"
#include "daemon/backend/level_zero/fill.h"
#include "daemon/backend/level_zero/module.h"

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

static bool append_copy(struct job_list *list, const Xpud__Copy *copy, struct links links,
                        struct failure *failure)
{
    return api_check(zeCommandListAppendMemoryCopy(list->handle,
                                                   address_to_pointer(copy->destination),
                                                   address_to_pointer(copy->source), copy->size,
                                                   links.signal, links.wait_count, links.waits),
                     "start the copy", failure);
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
            return list->is_regular ? false : job_list_give_up(failure);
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

static bool append_job(struct chain *chain, const struct backend_job *job, struct seeds *seeds,
                       uint32_t seed, ze_event_handle_t end, struct failure *failure)
{
    if (job->kind == JOB_KIND_KERNEL)
        return append_launch(chain->list, job, link_first(chain, end), failure);
    if (job->kind == JOB_KIND_COPY)
        return append_copy(chain->list, job->copy, link_first(chain, end), failure);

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
    if (append_barrier(chain->list, chain->end, failure))
        return true;
    return chain->list->is_regular ? false : job_list_give_up(failure);
}

bool chain_add_only(struct chain *chain, const struct backend_job *job, struct seeds *seeds,
                    uint32_t seed, struct failure *failure)
{
    return append_job(chain, job, seeds, seed, chain->end, failure);
}
