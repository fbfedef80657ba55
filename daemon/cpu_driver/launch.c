#include "daemon/cpu_driver/launch.h"

#include <pmmintrin.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/cpu_driver/base/host.h"
#include "daemon/cpu_driver/crash.h"
#include "daemon/cpu_driver/device.h"
#include "daemon/cpu_driver/group/group.h"
#include "daemon/cpu_driver/kernel.h"
#include "proto/base/util.h"

/* Times the number of threads, this bounds one claim: more threads have to claim less often. */
#define CLAIM_GROUPS_PER_THREAD 128

struct launch_argument {
    void *value;         /* NULL for local memory */
    size_t local_offset; /* in the local memory of whichever thread runs a group */
};

struct launch {
    struct kernel *kernel;
    struct group_context context; /* only the range is set, which each thread copies */
    struct start_gate own_gate;
    const struct start_gate *gate; /* that, or the one of a recording */
    uint64_t group_count;
    _Atomic uint64_t claimed_groups;
    size_t value_bytes;
    size_t argument_count;
    struct launch_argument arguments[]; /* their values follow them */
};

/* ---- Making a launch ---- */

/* No type is aligned more strictly than to its size, rounded up to a power of two. */
static size_t value_alignment(size_t size)
{
    size_t alignment = 1;
    while (alignment < MIN(size, LOCAL_ARG_ALIGNMENT))
        alignment *= 2;
    return alignment;
}

static ze_result_t check_range(const struct kernel *kernel, const ze_group_count_t *groups)
{
    uint64_t plane = (uint64_t)groups->groupCountX * groups->groupCountY;
    if (plane == 0 || groups->groupCountZ == 0)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (plane > DEVICE_MAX_GROUPS / groups->groupCountZ)
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    if (!kernel_group_fits(kernel, kernel->group))
        return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
    return ZE_RESULT_SUCCESS;
}

/* `value_bytes` gets the room that copy_arguments needs for the values, with their padding. */
static ze_result_t check_arguments(const struct kernel *kernel, size_t *value_bytes)
{
    if (kernel->code->param_count > LAUNCH_MAX_ARGUMENTS)
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    uint64_t local_bytes = kernel->code->local_bytes;
    for (size_t i = 0; i < kernel->code->param_count; i++) {
        size_t size = kernel->arguments[i].size;
        if (size == 0)
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;
        if (kernel->code->params[i].kind == PARAM_LOCAL)
            local_bytes += size;
        else
            *value_bytes += size + 2 * value_alignment(size);
    }
    return local_bytes > GROUP_LOCAL_BYTES ? ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
                                           : ZE_RESULT_SUCCESS;
}

/* A value is padded at its end too, because a kernel may read a vector of three as one of four. */
static void copy_arguments(struct launch *launch)
{
    const struct kernel *kernel = launch->kernel;
    uintptr_t next_value = (uintptr_t)&launch->arguments[launch->argument_count];
    size_t next_local = round_up(kernel->code->local_bytes, LOCAL_ARG_ALIGNMENT);
    for (size_t i = 0; i < launch->argument_count; i++) {
        const struct argument *argument = &kernel->arguments[i];
        if (kernel->code->params[i].kind == PARAM_LOCAL) {
            launch->arguments[i] = (struct launch_argument){.local_offset = next_local};
            next_local += round_up(argument->size, LOCAL_ARG_ALIGNMENT);
            continue;
        }
        size_t alignment = value_alignment(argument->size);
        void *value = address_to_pointer(round_up(next_value, alignment));
        memcpy(value, argument->value, argument->size);
        launch->arguments[i] = (struct launch_argument){.value = value};
        next_value = (uintptr_t)value + round_up(argument->size, alignment);
    }
}

static void set_range(struct launch *launch, const ze_group_count_t *groups)
{
    const struct kernel *kernel = launch->kernel;
    struct group_context *context = &launch->context;
    *context = (struct group_context){
        .group_count = {groups->groupCountX, groups->groupCountY, groups->groupCountZ},
        .dimensions = MAX(kernel->range.dimensions, 1),
    };
    launch->group_count = 1;
    for (uint32_t axis = 0; axis < 3; axis++) {
        launch->group_count *= context->group_count[axis];
        context->group_size[axis] = kernel->group[axis];
        context->offset[axis] =
            (size_t)kernel->range.offset_high[axis] << 32 | kernel->offset[axis];
        if (context->group_size[axis] * context->group_count[axis] > 1 || context->offset[axis] > 0)
            context->dimensions = MAX(context->dimensions, axis + 1);
    }
}

ze_result_t launch_new(ze_kernel_handle_t handle, const ze_group_count_t *groups,
                       struct launch **out)
{
    struct kernel *kernel = (struct kernel *)handle;
    size_t value_bytes = 0;
    ze_result_t result = check_range(kernel, groups);
    if (result == ZE_RESULT_SUCCESS)
        result = check_arguments(kernel, &value_bytes);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    size_t count = kernel->code->param_count;
    struct launch *launch =
        malloc(sizeof *launch + count * sizeof(struct launch_argument) + value_bytes);
    if (!launch)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;

    launch->kernel = kernel;
    launch->value_bytes = value_bytes;
    launch->argument_count = count;
    launch->own_gate = kernel->range.gate;
    launch->gate = kernel->range.recorded_gate ? kernel->range.recorded_gate : &launch->own_gate;
    set_range(launch, groups);
    copy_arguments(launch);
    atomic_fetch_add(&kernel->live_launches, 1);
    *out = launch;
    return ZE_RESULT_SUCCESS;
}

void launch_free(struct launch *launch)
{
    if (!launch)
        return;
    atomic_fetch_sub(&launch->kernel->live_launches, 1);
    free(launch);
}

/* ---- Running it ---- */

bool launch_begin(struct launch *launch)
{
    atomic_store(&launch->claimed_groups, 0);
    return !launch->gate->stamps || start_gate_pass(launch->gate);
}

uint64_t launch_unclaimed_groups(const struct launch *launch)
{
    return launch->group_count - atomic_load(&launch->claimed_groups);
}

/* A claim is half of a thread's share of what is left, so that the threads finish together. */
struct group_range launch_claim_groups(struct launch *launch)
{
    const uint64_t threads = host.threads;
    struct group_range range = {.first = atomic_load(&launch->claimed_groups)};
    while (range.first < launch->group_count) {
        uint64_t half_share = (launch->group_count - range.first) / (2 * threads);
        range.count = MAX(MIN(half_share, CLAIM_GROUPS_PER_THREAD * threads), 1);
        if (atomic_compare_exchange_weak(&launch->claimed_groups, &range.first,
                                         range.first + range.count))
            return range;
    }
    return (struct group_range){0};
}

/* Rounds to nearest, with no traps. */
static void set_float_modes(bool flush_denormals)
{
    unsigned wanted = _MM_MASK_MASK | _MM_ROUND_NEAREST;
    if (flush_denormals)
        wanted |= _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;
    if ((_mm_getcsr() & ~(unsigned)_MM_EXCEPT_MASK) != wanted)
        _mm_setcsr(wanted);
}

static void run_range(const struct kernel_code *code, struct group_range range,
                      struct group_memory *memory)
{
    struct group_context *context = &memory->context;
    const uint64_t width = context->group_count[0];
    const uint64_t height = context->group_count[1];
    uint64_t *id = context->group_id;
    id[0] = range.first % width;
    id[1] = range.first / width % height;
    id[2] = range.first / width / height;
    for (uint64_t i = 0; i < range.count; i++) {
        group_run(code, context, memory->items);
        if (++id[0] < width)
            continue;
        id[0] = 0;
        if (++id[1] < height)
            continue;
        id[1] = 0;
        id[2]++;
    }
}

static void describe_launch(const struct launch *launch, struct group_memory *memory)
{
    struct group_context *context = &memory->context;
    for (size_t axis = 0; axis < 3; axis++) {
        context->group_count[axis] = launch->context.group_count[axis];
        context->group_size[axis] = launch->context.group_size[axis];
        context->offset[axis] = launch->context.offset[axis];
    }
    context->dimensions = launch->context.dimensions;
    for (size_t i = 0; i < launch->argument_count; i++) {
        const struct launch_argument *argument = &launch->arguments[i];
        memory->local_blocks[i] = context->local_variables + argument->local_offset;
        memory->arguments[i] = argument->value ? argument->value : &memory->local_blocks[i];
    }
    memory->values = (const char *)&launch->arguments[launch->argument_count];
    memory->value_bytes = launch->value_bytes;
}

void launch_run_groups(struct launch *launch, struct group_range claimed,
                       struct group_memory *memory)
{
    const struct kernel_code *code = launch->kernel->code;
    describe_launch(launch, memory);
    memory->stack_top = __builtin_frame_address(0);
    set_float_modes(code->flushes_denormals);
    crash_set_running_launch(launch->gate);
    for (; claimed.count > 0; claimed = launch_claim_groups(launch))
        run_range(code, claimed, memory);
    crash_set_running_launch(NULL);
    print_flush(&memory->printed);
}
