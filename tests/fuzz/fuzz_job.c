/*
 * A packed Job through the decoder and the validator: what passes must be safe to give a driver.
 * Steps and replays depend on earlier jobs, so fuzz_replay.c has those.
 */
#include <string.h>

#include "proto/base/util.h"
#include "proto/job/job.h"
#include "proto/job/quick_launch.h"
#include "proto/job/region.h"
#include "proto/transport/counter.h"
#include "tests/fuzz/fuzz.h"

#define SLAB_ADDRESS (1ULL << 40)
#define SLAB_BYTES SLAB_UNIT_BYTES

#define PARAM(KIND, TYPE, LANES, SIZE)                                           \
    &(Xpud__Param)                                                               \
    {                                                                            \
        .name = "name", .type_name = "type", .kind = XPUD__ARG_KIND__ARG_##KIND, \
        .type = XPUD__TYPE__TYPE_##TYPE, .lanes = (LANES), .size = (SIZE)        \
    }

static Xpud__Param *scalars[] = {PARAM(POINTER, F32, 1, 8), PARAM(VALUE, F32, 1, 4),
                                 PARAM(VALUE, U32, 1, 4)};
static Xpud__Param *others[] = {PARAM(LOCAL, I32, 1, 0), PARAM(WORD, UNKNOWN, 1, 8),
                                PARAM(VALUE, F32, 2, 8)};

static const Xpud__Kernel kernels[] = {
    {.name = "empty", .max_group_size = 1024, .takes_offset = true},
    {.name = "scalars", .n_params = LENGTH(scalars), .params = scalars, .max_group_size = 512},
    {
        .name = "others",
        .n_params = LENGTH(others),
        .params = others,
        .n_required_group = 3,
        .required_group = (uint32_t[]){16, 1, 1},
        .max_group_size = 256,
        .local_bytes = 1000,
    },
};

static const Xpud__DeviceProperties device = {
    .local_mem_size = 48 << 10,
    .max_parameter_size = LIMIT_ARG_BYTES,
    .max_work_group_size = 1024,
    .n_max_work_item_sizes = 3,
    .max_work_item_sizes = (uint32_t[]){1024, 1024, 64},
    .n_max_work_groups = 3,
    .max_work_groups = (uint32_t[]){INT32_MAX, 65535, 65535},
};

static bool in_slab(uint64_t address, uint64_t size)
{
    return address >= SLAB_ADDRESS && size <= SLAB_BYTES &&
           address - SLAB_ADDRESS <= SLAB_BYTES - size;
}

static bool check_range(UNUSED void *data, uint64_t address, uint64_t size, struct failure *failure)
{
    return in_slab(address, size) || fail(failure, BAD_POINTER, "it is outside the slab");
}

static const struct job_scope scope = {&device, check_range, NULL};

static void check_geometry(const Xpud__Kernel *kernel, const Xpud__Launch *launch,
                           const struct launch_plan *plan)
{
    uint64_t items = 1;
    for (size_t axis = 0; axis < 3; axis++) {
        uint64_t group = plan->group_size[axis];
        uint64_t global = axis < launch->n_global ? launch->global[axis] : 1;
        require(group >= 1 && group <= device.max_work_item_sizes[axis]);
        require(plan->group_count[axis] <= device.max_work_groups[axis]);
        require(group * plan->group_count[axis] == global);
        require(axis >= launch->n_local || group == launch->local[axis]);
        require(!kernel->n_required_group || group == kernel->required_group[axis]);
        require(plan->offset[axis] == (axis < launch->n_offset ? launch->offset[axis] : 0));
        require(plan->offset[axis] <= (kernel->takes_offset ? UINT64_MAX - global : 0));
        items *= group;
    }
    require(launch->n_global <= 3 && items <= kernel->max_group_size);
    require(plan->dimensions == launch->n_global);
}

static void check_args(const Xpud__Kernel *kernel, const Xpud__Launch *launch,
                       const struct launch_plan *plan)
{
    require(plan->arg_count == kernel->n_params);
    uint64_t local_bytes = 0;
    size_t used = 0;
    for (size_t i = 0; i < plan->arg_count; i++) {
        const struct launch_arg *arg = &plan->args[i];
        const Xpud__Param *param = kernel->params[i];
        if (param->kind == XPUD__ARG_KIND__ARG_LOCAL) {
            require(arg->kind == param->kind && arg->size > 0 && !arg->data);
            local_bytes += round_up(arg->size, LOCAL_ARG_ALIGNMENT);
            continue;
        }
        require(arg->kind == param->kind || param->kind == XPUD__ARG_KIND__ARG_WORD);
        require(arg->size == param->size && arg->data == launch->arg_data.data + used);
        used += arg->size;
        if (arg->kind == XPUD__ARG_KIND__ARG_POINTER) {
            uint64_t address;
            memcpy(&address, arg->data, sizeof address);
            bool is_unchecked = launch->arg_kinds[i] == XPUD__ARG_KIND__ARG_ADDRESS;
            require(is_unchecked || address == 0 || in_slab(address, 0));
        } else {
            require(arg->kind == XPUD__ARG_KIND__ARG_VALUE);
        }
    }
    require(used == launch->arg_data.len && local_bytes == plan->local_bytes);
    require(local_bytes + kernel->local_bytes <= device.local_mem_size);
}

static bool try_launch(const Xpud__Launch *launch, struct failure *failure)
{
    const Xpud__Kernel *kernel = &kernels[launch->kernel % LENGTH(kernels)];
    struct launch_plan plan;
    if (!job_check_launch(&scope, kernel, launch, &plan, failure))
        return false;
    check_geometry(kernel, launch, &plan);
    check_args(kernel, launch, &plan);
    return true;
}

/* Larger regions would slow the fuzzer, and have only their ends checked. */
#define MOST_ROWS_COMPARED 64

static void check_rows_apart(const struct region *region)
{
    uint64_t size = region->row_bytes;
    for (uint64_t i = 0; i < region_bytes(region); i += size) {
        uint64_t to = region_cut(region, i, size).destination.address;
        for (uint64_t j = 0; j < region_bytes(region); j += size) {
            uint64_t from = region_cut(region, j, size).source.address;
            require(from + size <= to || to + size <= from);
        }
    }
}

static bool try_copy(const Xpud__Copy *copy, struct failure *failure)
{
    if (!job_check_copy(&scope, copy, failure))
        return false;
    struct region region = region_of_copy(copy);
    uint64_t size = region_bytes(&region);
    if (size == 0)
        return true;
    struct region last = region_cut(&region, size - 1, 1);
    require(size <= SLAB_BYTES && in_slab(copy->source, 1) && in_slab(copy->destination, 1));
    require(in_slab(last.source.address, 1) && in_slab(last.destination.address, 1));
    if (region.rows * region.slices <= MOST_ROWS_COMPARED)
        check_rows_apart(&region);
    return true;
}

static bool try_fill(const Xpud__Fill *fill, struct failure *failure)
{
    if (!job_check_fill(&scope, fill, failure))
        return false;
    size_t width = fill->pattern.len;
    require(width >= 1 && LIMIT_PATTERN_BYTES % width == 0);
    require(fill->destination % width == 0 && fill->size % width == 0);
    require(fill->size == 0 || in_slab(fill->destination, fill->size));
    return true;
}

/* A client can write anything into a counter, so the job's own bytes serve as its content. */
static bool try_counter(const Xpud__Counter *message, const uint8_t *data, size_t size,
                        struct failure *failure)
{
    struct counter set[4] = {0};
    if (!job_check_counter(message->index, LENGTH(set), failure))
        return false;
    struct counter *counter = &set[message->index];
    const struct counter_wait wait = counter_wait_begin(counter, message->value);
    memcpy(counter, data, MIN(size, sizeof *counter));
    if (counter_wait_check(&wait, failure) == COUNTER_FAILED)
        fuzz_check_refusal(failure);

    counter_set(counter, message->value, 0, 0);
    const struct counter_wait later = counter_wait_begin(counter, message->value);
    require(counter_wait_check(&later, NULL) == COUNTER_REACHED);
    return true;
}

/* Whatever quick_launch_decode accepts, protobuf-c must accept too, and decode to the same job. */
static void compare_decoders(const uint8_t *data, size_t size, const Xpud__Job *job)
{
    static struct quick_launch quick;
    static uint8_t packed[2][LIMIT_JOB_BYTES];
    if (!quick_launch_decode(&quick, data, size))
        return;
    require(job);
    size_t packed_size = xpud__job__pack(job, packed[0]);
    require(xpud__job__pack(&quick.job, packed[1]) == packed_size);
    require(memcmp(packed[0], packed[1], packed_size) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Xpud__Job *job = size <= LIMIT_JOB_BYTES ? xpud__job__unpack(NULL, size, data) : NULL;
    compare_decoders(data, size, job);
    if (!job)
        return 0;
    struct failure failure = FUZZ_NO_FAILURE;
    bool accepted = true;
    if (job->body_case == XPUD__JOB__BODY_LAUNCH)
        accepted = try_launch(job->launch, &failure);
    else if (job->body_case == XPUD__JOB__BODY_COPY)
        accepted = try_copy(job->copy, &failure);
    else if (job->body_case == XPUD__JOB__BODY_FILL)
        accepted = try_fill(job->fill, &failure);
    else if (job->body_case == XPUD__JOB__BODY_SIGNAL)
        accepted = try_counter(job->signal, data, size, &failure);
    else if (job->body_case == XPUD__JOB__BODY_WAIT_COUNTER)
        accepted = try_counter(job->wait_counter, data, size, &failure);
    else if (job->body_case == XPUD__JOB__BODY_WAIT)
        require(job->wait);
    if (!accepted)
        fuzz_check_refusal(&failure);
    message_free(job);
    return 0;
}
