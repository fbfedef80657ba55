#include "daemon/cpu_driver/launch.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/cpu_driver/device.h"
#include "daemon/cpu_driver/kernel.h"
#include "proto/base/list.h"
#include "proto/base/util.h"

struct launch {
    struct list node; /* in `running` */
    bool awaited;     /* by a launch that may not run beside it */
    struct kernel *kernel;
    size_t group[3];
    size_t global[3];
    size_t offset[3];
    cl_uint dimensions;
    unsigned width;
    struct start_gate own_gate;
    const struct start_gate *gate; /* that, or the one of a recording */
    bool primed;                   /* prime() made its record, this time that it runs */
    size_t sizes[];                /* one for each parameter, and then their values, unaligned */
};

/* Those that PoCL has. The scheduler's lock guards it. */
static struct list running = {&running, &running};

static ze_result_t check_launch(const struct kernel *kernel, const ze_group_count_t *groups,
                                size_t *value_bytes)
{
    uint64_t plane = (uint64_t)groups->groupCountX * groups->groupCountY;
    if (plane == 0 || groups->groupCountZ == 0)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (plane > DEVICE_MAX_GROUPS / groups->groupCountZ)
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    if (!kernel_group_fits(kernel, kernel->group))
        return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;

    uint64_t local_bytes = kernel->local_bytes;
    for (cl_uint i = 0; i < kernel->param_count; i++) {
        const struct param *param = &kernel->params[i];
        if (param->size == 0)
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;
        if (param->kind == PARAM_LOCAL)
            local_bytes += param->size;
        else
            *value_bytes += param->size;
    }
    return local_bytes > pocl.local_bytes ? ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
                                          : ZE_RESULT_SUCCESS;
}

static void set_range(struct launch *launch, const ze_group_count_t *groups)
{
    const struct kernel *kernel = launch->kernel;
    const uint32_t counts[3] = {groups->groupCountX, groups->groupCountY, groups->groupCountZ};
    launch->dimensions = MAX(kernel->range.dimensions, 1);
    for (cl_uint axis = 0; axis < 3; axis++) {
        launch->group[axis] = kernel->group[axis];
        launch->global[axis] = kernel->group[axis] * counts[axis];
        launch->offset[axis] = (size_t)kernel->range.offset_high[axis] << 32 | kernel->offset[axis];
        if (launch->global[axis] > 1 || launch->offset[axis] > 0)
            launch->dimensions = MAX(launch->dimensions, axis + 1);
    }
}

ze_result_t launch_new(ze_kernel_handle_t handle, const ze_group_count_t *groups,
                       struct launch **out)
{
    struct kernel *kernel = (struct kernel *)handle;
    size_t value_bytes = 0;
    ze_result_t result = check_launch(kernel, groups, &value_bytes);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    struct launch *launch =
        malloc(sizeof *launch + kernel->param_count * sizeof(size_t) + value_bytes);
    if (!launch)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;

    launch->kernel = kernel;
    uint64_t group_count =
        (uint64_t)groups->groupCountX * groups->groupCountY * groups->groupCountZ;
    launch->width = (unsigned)MIN(group_count, pocl.threads);
    launch->primed = false;
    launch->own_gate = kernel->range.gate;
    launch->gate = kernel->range.recorded_gate ? kernel->range.recorded_gate : &launch->own_gate;
    set_range(launch, groups);
    char *values = (char *)&launch->sizes[kernel->param_count];
    for (cl_uint i = 0; i < kernel->param_count; i++) {
        const struct param *param = &kernel->params[i];
        launch->sizes[i] = param->size;
        if (param->kind != PARAM_LOCAL)
            values = mempcpy(values, param->value, param->size);
    }
    atomic_fetch_add(&kernel->live_launches, 1);
    *out = launch;
    return ZE_RESULT_SUCCESS;
}

unsigned launch_width(const struct launch *launch)
{
    return launch->width;
}

bool launch_pass_gate(const struct launch *launch)
{
    return !launch->gate->stamps || start_gate_pass(launch->gate);
}

/* PoCL's functions are "_pocl_kernel_NAME", and that with a suffix which starts "_workgroup". */
static bool is_code_of(const struct launch *launch, const char *symbol)
{
    static const char before[] = "_pocl_kernel_";
    static const char after[] = "_workgroup";
    size_t length = strlen(launch->kernel->name);
    if (strncmp(symbol, before, strlen(before)) != 0 ||
        strncmp(symbol + strlen(before), launch->kernel->name, length) != 0)
        return false;
    const char *suffix = symbol + strlen(before) + length;
    return !*suffix || strncmp(suffix, after, strlen(after)) == 0;
}

void launch_blame(const char *symbol)
{
    const struct launch *culprit = NULL;
    list_for_each (launch, &running, struct launch, node) {
        if (!is_code_of(launch, symbol))
            continue;
        if (culprit)
            return;
        culprit = launch;
    }
    if (culprit && culprit->gate->stamps)
        atomic_store(&culprit->gate->stamps->faulted, culprit->gate->sequence);
}

static cl_int pass_arguments(const struct launch *launch)
{
    const struct kernel *kernel = launch->kernel;
    const char *value = (const char *)&launch->sizes[kernel->param_count];
    cl_int error = CL_SUCCESS;
    for (cl_uint i = 0; i < kernel->param_count && error == CL_SUCCESS; i++) {
        enum param_kind kind = kernel->params[i].kind;
        if (kind == PARAM_POINTER) {
            void *pointer;
            memcpy(&pointer, value, sizeof pointer);
            error = pocl.api->clSetKernelArgSVMPointer(kernel->runner, i, pointer);
        } else {
            error = pocl.api->clSetKernelArg(kernel->runner, i, launch->sizes[i],
                                             kind == PARAM_VALUE ? value : NULL);
        }
        if (kind != PARAM_LOCAL)
            value += launch->sizes[i];
    }
    return error;
}

static bool has_offset(const struct launch *launch)
{
    return launch->offset[0] || launch->offset[1] || launch->offset[2];
}

static uint64_t group_key(const struct launch *launch)
{
    return (uint64_t)has_offset(launch) << 63 | (uint64_t)launch->group[0] << 42 |
           (uint64_t)launch->group[1] << 21 | launch->group[2];
}

static atomic_uint_least64_t *primed_slot(const struct launch *launch)
{
    return &launch->kernel->primed_groups[group_key(launch) % PRIMED_GROUP_SLOTS];
}

/*
 * PoCL 3.1 keeps counted records for each kernel and group size: one for launches with an offset,
 * one for those without, and another whenever a grid is wider than any before. A launch that ends
 * releases whichever was used last, and releasing the wrong one ends in a failed assertion.
 */
static bool pocl_confuses_records(void)
{
    return pocl.major == 3 && pocl.minor == 1;
}

/* Records go by the code's hash, so they can be shared between handles and between modules. */
static bool may_share_records(const struct launch *launch, const struct launch *other)
{
    return memcmp(launch->group, other->group, sizeof launch->group) == 0 &&
           strcmp(launch->kernel->name, other->kernel->name) == 0;
}

/* Launches with and without an offset take turns, and none joins those that another waits for. */
bool launch_try_to_run(struct launch *launch)
{
    bool must_wait = false;
    list_for_each (other, &running, struct launch, node) {
        if (pocl_confuses_records() && may_share_records(launch, other)) {
            other->awaited |= has_offset(other) != has_offset(launch);
            must_wait |= other->awaited;
        }
    }
    if (must_wait)
        return false;
    launch->awaited = false;
    list_append(&running, &launch->node);
    return true;
}

bool launch_stop_running(struct launch *launch)
{
    /* Only now may launches from other streams count on the record. */
    if (launch->primed)
        atomic_store(primed_slot(launch), group_key(launch));
    launch->primed = false;
    list_remove(&launch->node);
    return launch->awaited;
}

/*
 * So that no later grid is wider, a record is first made by a launch of 2^64 groups. PoCL 3.1
 * counts those as none, and runs nothing.
 */
static cl_int prime(struct launch *launch, cl_command_queue queue)
{
    if (!pocl_confuses_records() || atomic_load(primed_slot(launch)) == group_key(launch))
        return CL_SUCCESS;
    size_t global[3] = {launch->group[0] << 32, launch->group[1] << 32, launch->group[2]};
    size_t offset[3] = {has_offset(launch)};
    launch->primed = true;
    return pocl.api->clEnqueueNDRangeKernel(queue, launch->kernel->runner, 3, offset, global,
                                            launch->group, 0, NULL, NULL);
}

cl_int launch_enqueue(struct launch *launch, cl_command_queue queue, cl_event *event)
{
    cl_int error = pass_arguments(launch);
    if (error == CL_SUCCESS)
        error = prime(launch, queue);
    if (error != CL_SUCCESS)
        return error;
    return pocl.api->clEnqueueNDRangeKernel(queue, launch->kernel->runner, launch->dimensions,
                                            launch->offset, launch->global, launch->group, 0, NULL,
                                            event);
}

void launch_free(struct launch *launch)
{
    if (!launch)
        return;
    atomic_fetch_sub(&launch->kernel->live_launches, 1);
    free(launch);
}
