/* Kernel arguments, and launching. */
#include <string.h>

#include "client/lib/error.h"
#include "client/lib/module.h"
#include "client/lib/queue.h"
#include "proto/type.h"

xpud_arg xpud_arg_pointer(const void *pointer)
{
    return (xpud_arg){.kind = XPUD_ARG_POINTER, .size = sizeof pointer, .value.pointer = pointer};
}

xpud_arg xpud_arg_local(size_t size)
{
    return (xpud_arg){.kind = XPUD_ARG_LOCAL, .size = size};
}

xpud_arg xpud_arg_bytes(const void *data, size_t size)
{
    return (xpud_arg){.kind = XPUD_ARG_VALUE, .size = size, .value.pointer = data};
}

/* One of an unknown type has no data, and the launch refuses it. */
xpud_arg xpud_arg_scalar(xpud_type type, const void *value)
{
    const struct type_info *info = type_info((Xpud__Type)type);
    xpud_arg arg = {.kind = XPUD_ARG_VALUE, .type = type};
    if (info && value) {
        arg.size = info->size;
        memcpy(arg.value.scalar, value, arg.size);
    }
    return arg;
}

xpud_arg xpud_arg_i32(int32_t value)
{
    return xpud_arg_scalar(XPUD_TYPE_I32, &value);
}

xpud_arg xpud_arg_u32(uint32_t value)
{
    return xpud_arg_scalar(XPUD_TYPE_U32, &value);
}

xpud_arg xpud_arg_i64(int64_t value)
{
    return xpud_arg_scalar(XPUD_TYPE_I64, &value);
}

xpud_arg xpud_arg_u64(uint64_t value)
{
    return xpud_arg_scalar(XPUD_TYPE_U64, &value);
}

xpud_arg xpud_arg_f32(float value)
{
    return xpud_arg_scalar(XPUD_TYPE_F32, &value);
}

xpud_arg xpud_arg_f64(double value)
{
    return xpud_arg_scalar(XPUD_TYPE_F64, &value);
}

/* What a Launch's lists point to. */
struct arg_lists {
    Xpud__ArgKind kinds[LIMIT_ARGS];
    Xpud__Type types[LIMIT_ARGS];
    uint32_t sizes[LIMIT_ARGS];
    uint8_t data[LIMIT_ARG_BYTES];
};

static bool add_arg(Xpud__Launch *launch, const xpud_arg *arg, struct failure *failure)
{
    size_t index = launch->n_arg_kinds;
    bool is_value = arg->kind == XPUD_ARG_VALUE;
    bool elsewhere = is_value && arg->type == XPUD_TYPE_UNKNOWN;
    const void *data = elsewhere ? arg->value.pointer : &arg->value;
    size_t data_size = arg->kind == XPUD_ARG_LOCAL ? 0 : arg->size;
    if (!data || (!elsewhere && data_size > sizeof arg->value))
        return fail(failure, INVALID_ARGUMENT, "argument %zu has no data", index + 1);
    if (index == LIMIT_ARGS || data_size > LIMIT_ARG_BYTES - launch->arg_data.len)
        return fail(failure, LIMIT, "a launch takes at most %d arguments of %d bytes together",
                    LIMIT_ARGS, LIMIT_ARG_BYTES);

    launch->arg_kinds[index] = (Xpud__ArgKind)arg->kind;
    launch->arg_types[index] = is_value ? (Xpud__Type)arg->type : XPUD__TYPE__TYPE_UNKNOWN;
    launch->arg_sizes[index] = (uint32_t)MIN(arg->size, UINT32_MAX);
    memcpy(launch->arg_data.data + launch->arg_data.len, data, data_size);
    launch->arg_data.len += data_size;
    launch->n_arg_kinds = launch->n_arg_types = launch->n_arg_sizes = index + 1;
    return true;
}

static void set_range(Xpud__Launch *launch, const xpud_range *range)
{
    launch->n_global = range->dimensions;
    launch->global = (uint64_t *)range->global;
    launch->local = (uint32_t *)range->local;
    for (uint32_t axis = 0; axis < MIN(range->dimensions, 3); axis++) {
        if (range->local[axis] != 0)
            launch->n_local = range->dimensions;
    }
}

static bool check(xpud_context *context, const xpud_kernel *kernel, const Xpud__Launch *launch,
                  struct failure *failure)
{
    struct launch_plan plan;
    if (kernel->module->context != context)
        return fail(failure, INVALID_ARGUMENT,
                    "kernel %s was loaded in another context than the queue's", kernel->info.name);
    if (!context_lock(context, failure))
        return false;
    bool ok = job_check_launch(&context->scope, kernel->signature, launch, &plan, failure);
    context_unlock(context);
    return ok;
}

xpud_status xpud_launch(xpud_queue *queue, const xpud_kernel *kernel, const xpud_range *range,
                        const xpud_arg *args, size_t arg_count, xpud_event *event)
{
    if (event)
        *event = (xpud_event){0};
    if (!queue || !kernel || !range || (!args && arg_count > 0))
        return error_null();

    struct arg_lists lists;
    Xpud__Launch launch = XPUD__LAUNCH__INIT;
    launch.module = kernel->module->id;
    launch.kernel = kernel->index;
    launch.arg_kinds = lists.kinds;
    launch.arg_types = lists.types;
    launch.arg_sizes = lists.sizes;
    launch.arg_data.data = lists.data;
    set_range(&launch, range);
    struct failure failure;
    for (size_t i = 0; i < arg_count; i++) {
        if (!add_arg(&launch, &args[i], &failure))
            return error_report(&failure);
    }

    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_LAUNCH;
    job.launch = &launch;
    return error_unless(check(queue->context, kernel, &launch, &failure) &&
                            queue_submit(queue, &job, NULL, event, &failure),
                        &failure);
}
