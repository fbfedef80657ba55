#include "client/lib/job/launch.h"

#include <string.h>

#include "client/lib/base/error.h"
#include "client/lib/base/options.h"
#include "client/lib/queue/submit.h"
#include "proto/job/geometry.h"
#include "proto/job/type.h"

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

/* An argument of an unknown type gets no data, so the launch will refuse it. */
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

static void clear_args(struct launch_message *launch)
{
    Xpud__Launch *message = &launch->message;
    message->n_arg_kinds = message->n_arg_types = message->n_arg_sizes = 0;
    message->arg_kinds = launch->kinds;
    message->arg_types = launch->types;
    message->arg_sizes = launch->sizes;
    message->arg_data = (ProtobufCBinaryData){0, launch->data};
}

static bool add_arg(Xpud__Launch *launch, const xpud_arg *arg, struct failure *failure)
{
    size_t index = launch->n_arg_kinds;
    bool is_value = arg->kind == XPUD_ARG_VALUE;
    bool by_reference = is_value && arg->type == XPUD_TYPE_UNKNOWN;
    const void *data = by_reference ? arg->value.pointer : &arg->value;
    size_t data_size = arg->kind == XPUD_ARG_LOCAL ? 0 : arg->size;
    if (!data || (!by_reference && data_size > sizeof arg->value))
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

/* Sets the global offset. An offset of all zeros is not sent, since not every kernel takes one. */
static void set_offset(struct launch_message *launch, const xpud_launch_options *options)
{
    Xpud__Launch *message = &launch->message;
    message->offset = launch->offset;
    for (size_t axis = 0; axis < MIN(message->n_global, 3); axis++) {
        launch->offset[axis] = options->global_offset[axis];
        if (launch->offset[axis] != 0)
            message->n_offset = message->n_global;
    }
}

static void spread_groups(struct launch_message *launch, const xpud_context *context,
                          const xpud_kernel *kernel)
{
    Xpud__Launch *message = &launch->message;
    if (message->n_local > 0 || message->n_global < 1 || message->n_global > 3 ||
        kernel->info.required_group[0])
        return;
    geometry_spread(context->allocator.scope.device, kernel->signature, message, launch->local);
    message->local = launch->local;
    message->n_local = message->n_global;
}

/* Marks the pointers that lie in no block, so that the worker does not look for them either. */
static void mark_stray_pointers(struct block_allocator *allocator, Xpud__Launch *launch)
{
    const uint8_t *data = launch->arg_data.data;
    for (size_t i = 0; i < launch->n_arg_kinds; i++) {
        uint64_t address;
        struct pool_block block;
        if (launch->arg_kinds[i] == XPUD__ARG_KIND__ARG_POINTER &&
            launch->arg_sizes[i] == sizeof address) {
            memcpy(&address, data, sizeof address);
            if (!allocator_find_block(allocator, address, &block))
                launch->arg_kinds[i] = XPUD__ARG_KIND__ARG_ADDRESS;
        }
        data += launch->arg_kinds[i] == XPUD__ARG_KIND__ARG_LOCAL ? 0 : launch->arg_sizes[i];
    }
}

static bool check_launch(xpud_context *context, const xpud_kernel *kernel, bool allow_strays,
                         struct launch_message *launch, struct failure *failure)
{
    if (kernel->module->context != context)
        return fail(failure, INVALID_ARGUMENT, "kernel %.1000s was loaded in another context",
                    kernel->info.name);
    if (!allocator_lock(&context->allocator, failure))
        return false;
    struct launch_plan plan;
    bool ok = job_check_launch(&context->allocator.scope, kernel->signature, &launch->message,
                               &plan, failure);
    if (!ok && allow_strays && failure->code == XPUD__CODE__BAD_POINTER) {
        mark_stray_pointers(&context->allocator, &launch->message);
        ok = job_check_launch(&context->allocator.scope, kernel->signature, &launch->message, &plan,
                              failure);
    }
    allocator_unlock(&context->allocator);
    if (!ok || kernel->info.required_group[0])
        return ok;

    /* Send the work-group that the check chose, so that the busy worker need not search again. */
    memcpy(launch->local, plan.group_size, sizeof launch->local);
    launch->message.local = launch->local;
    launch->message.n_local = launch->message.n_global;
    return true;
}

bool launch_message_init(struct launch_message *launch, xpud_context *context,
                         const xpud_kernel *kernel, const xpud_range *range,
                         const xpud_launch_options *options, const xpud_arg *args, size_t arg_count,
                         struct failure *failure)
{
    launch->message = (Xpud__Launch)XPUD__LAUNCH__INIT;
    launch->message.module = kernel->module->id;
    launch->message.kernel = kernel->index;
    set_range(&launch->message, range);
    xpud_launch_options own = {0};
    if (options && !options_copy(&own, sizeof own, options, failure))
        return false;
    set_offset(launch, &own);
    if (own.spread_groups)
        spread_groups(launch, context, kernel);
    clear_args(launch);
    for (size_t i = 0; i < arg_count; i++) {
        if (!add_arg(&launch->message, &args[i], failure))
            return false;
    }
    return check_launch(context, kernel, own.allow_stray_pointers, launch, failure);
}

/* Returns argument `index` of the launch. `data` points to its bytes within launch->arg_data. */
static xpud_arg unpack_arg(const Xpud__Launch *launch, size_t index, const uint8_t *data)
{
    if (launch->arg_kinds[index] == XPUD__ARG_KIND__ARG_LOCAL)
        return xpud_arg_local(launch->arg_sizes[index]);
    if (launch->arg_types[index] != XPUD__TYPE__TYPE_UNKNOWN)
        return xpud_arg_scalar((xpud_type)launch->arg_types[index], data);
    if (launch->arg_kinds[index] == XPUD__ARG_KIND__ARG_VALUE)
        return xpud_arg_bytes(data, launch->arg_sizes[index]);
    void *pointer;
    memcpy(&pointer, data, sizeof pointer);
    return xpud_arg_pointer(pointer);
}

struct changed_pointer {
    xpud_context *context;
    const xpud_arg *arg;
};

/*
 * Checks only the pointer that is being set. The launch's other pointers may have been freed and be
 * about to change too; a replay checks them all.
 */
static bool check_if_changed(void *data, uint64_t address, uint64_t size, struct failure *failure)
{
    const struct changed_pointer *changed = data;
    return changed->arg->kind != XPUD_ARG_POINTER ||
           address != (uintptr_t)changed->arg->value.pointer ||
           allocator_check_range(&changed->context->allocator, address, size, failure);
}

bool launch_message_init_changed(struct launch_message *launch, xpud_context *context,
                                 const xpud_kernel *kernel, const Xpud__Launch *original,
                                 size_t index, const xpud_arg *arg, struct failure *failure)
{
    if (index >= original->n_arg_kinds)
        return fail(failure, INVALID_ARGUMENT,
                    "kernel %.1000s has %zu arguments, so none at index %zu", kernel->info.name,
                    original->n_arg_kinds, index);
    launch->message = *original;
    clear_args(launch);
    size_t offset = 0;
    for (size_t i = 0; i < original->n_arg_kinds; i++) {
        xpud_arg kept = unpack_arg(original, i, original->arg_data.data + offset);
        offset += kept.kind == XPUD_ARG_LOCAL ? 0 : kept.size;
        if (!add_arg(&launch->message, i == index ? arg : &kept, failure))
            return false;
    }

    struct changed_pointer changed = {context, arg};
    const struct job_scope scope = {context->allocator.scope.device, check_if_changed, &changed};
    struct launch_plan plan;
    if (!allocator_lock(&context->allocator, failure))
        return false;
    bool ok = job_check_launch(&scope, kernel->signature, &launch->message, &plan, failure);
    allocator_unlock(&context->allocator);
    return ok;
}

xpud_status xpud_launch(xpud_queue *queue, const xpud_kernel *kernel, const xpud_range *range,
                        const xpud_arg *args, size_t arg_count, xpud_event *event)
{
    return xpud_launch_with(queue, kernel, range, NULL, args, arg_count, event);
}

xpud_status xpud_launch_with(xpud_queue *queue, const xpud_kernel *kernel, const xpud_range *range,
                             const xpud_launch_options *options, const xpud_arg *args,
                             size_t arg_count, xpud_event *event)
{
    if (event)
        *event = (xpud_event){0};
    if (!queue || !kernel || !range || (!args && arg_count > 0))
        return error_null();

    struct failure failure;
    struct launch_message launch;
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_LAUNCH;
    job.launch = &launch.message;
    bool prints = kernel->signature->prints;
    bool ok = launch_message_init(&launch, queue->context, kernel, range, options, args, arg_count,
                                  &failure) &&
              (!prints || kernel_output_prepare(&queue->output, &failure)) &&
              queue_submit(queue, &job, event, &failure);
    if (ok && prints)
        kernel_output_expect(&queue->output, queue->submitted);
    return error_unless(ok, &failure);
}
