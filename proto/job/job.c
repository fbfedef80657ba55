#include "proto/job/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/image.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/job/geometry.h"
#include "proto/job/region.h"
#include "proto/job/type.h"

const char *job_kind_name(enum job_kind kind)
{
    static const char *const names[JOB_KIND_COUNT] = {
        [JOB_KIND_KERNEL] = "kernel", [JOB_KIND_COPY] = "copy",       [JOB_KIND_FILL] = "fill",
        [JOB_KIND_WAIT] = "wait",     [JOB_KIND_MARKER] = "marker",   [JOB_KIND_REPLAY] = "replay",
        [JOB_KIND_BATCH] = "batch",   [JOB_KIND_INVALID] = "invalid", [JOB_KIND_BUSY] = "busy",
    };
    return names[kind];
}

static bool fail_arg_count(const Xpud__Kernel *kernel, size_t given, struct failure *failure)
{
    char list[1024] = "";
    size_t used = 0;
    for (size_t i = 0; i < kernel->n_params && used < sizeof list; i++) {
        const Xpud__Param *param = kernel->params[i];
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%s%s%s", i ? ", " : "",
                                 param->type_name, param->name[0] ? " " : "", param->name);
    }
    return fail(failure, INVALID_ARGUMENT, "it takes %zu argument%s (%s), but got %zu",
                kernel->n_params, kernel->n_params == 1 ? "" : "s", list, given);
}

static const char *kind_name(Xpud__ArgKind kind)
{
    switch (kind) {
    case XPUD__ARG_KIND__ARG_VALUE:
        return "a value";
    case XPUD__ARG_KIND__ARG_POINTER:
        return "a pointer";
    case XPUD__ARG_KIND__ARG_LOCAL:
        return "local memory";
    case XPUD__ARG_KIND__ARG_WORD:
        return "a pointer or a 64-bit integer";
    case XPUD__ARG_KIND__ARG_IMAGE:
        return "an image";
    case XPUD__ARG_KIND__ARG_SAMPLER:
        return "a sampler";
    default:
        return "an unknown kind of argument";
    }
}

static bool kind_fits(Xpud__ArgKind param, Xpud__ArgKind arg)
{
    if (param == XPUD__ARG_KIND__ARG_WORD)
        return arg == XPUD__ARG_KIND__ARG_VALUE || arg == XPUD__ARG_KIND__ARG_POINTER;
    if (param == XPUD__ARG_KIND__ARG_IMAGE || param == XPUD__ARG_KIND__ARG_SAMPLER)
        return arg == XPUD__ARG_KIND__ARG_VALUE;
    return arg == param;
}

/* Whether a scalar of the right size means, to the kernel, what it meant to the caller. */
static bool type_fits(const Xpud__Param *param, Xpud__Type type, const struct launch_arg *arg)
{
    if (param->type == XPUD__TYPE__TYPE_UNKNOWN)
        return true;
    if (type == XPUD__TYPE__TYPE_C64 || type == XPUD__TYPE__TYPE_C128) {
        bool single = type == XPUD__TYPE__TYPE_C64;
        return param->type == (single ? XPUD__TYPE__TYPE_F32 : XPUD__TYPE__TYPE_F64);
    }
    if (param->lanes > 1)
        return false;
    if (type == param->type)
        return true;
    if (!type_is_integer(param->type) || !(type_is_integer(type) || type == XPUD__TYPE__TYPE_BOOL))
        return false;
    bool top_bit = ((const uint8_t *)arg->data)[arg->size - 1] & 0x80;
    return param->sign_unknown || !top_bit;
}

static bool check_value(const Xpud__Param *param, Xpud__Type type, const struct launch_arg *arg,
                        struct failure *failure)
{
    const struct type_info *info = type_info(type);
    if (!info && type != XPUD__TYPE__TYPE_UNKNOWN)
        return fail(failure, INVALID_ARGUMENT, "there is no element type %d", type);
    if (info &&
        (info->size != param->size || info->size != arg->size || !type_fits(param, type, arg)))
        return fail(failure, INVALID_ARGUMENT, "got a value of type %s that does not fit it",
                    info->opencl_name);
    if (arg->size != param->size)
        return fail(failure, INVALID_ARGUMENT, "it takes %u bytes, but got %u", param->size,
                    arg->size);
    return true;
}

static bool check_pointer(const struct job_scope *scope, const struct launch_arg *arg,
                          bool may_stray, struct failure *failure)
{
    uint64_t address;
    if (arg->size != sizeof address)
        return fail(failure, INVALID_ARGUMENT, "a pointer takes 8 bytes, but got %u", arg->size);
    memcpy(&address, arg->data, sizeof address);
    return address == 0 || may_stray || scope->check_range(scope->data, address, 0, failure);
}

/* The built-in functions stay within an image's sizes, so this covers all that a kernel reaches. */
static bool check_image(const struct job_scope *scope, const struct launch_arg *arg,
                        struct failure *failure)
{
    struct image_descriptor image;
    if (arg->size != sizeof image)
        return fail(failure, INVALID_ARGUMENT, "an image takes %zu bytes, but got %u", sizeof image,
                    arg->size);
    memcpy(&image, arg->data, sizeof image);
    uint64_t pixel_bytes = image_pixel_bytes(image.order, image.channel_type);
    if (pixel_bytes == 0)
        return fail(failure, INVALID_ARGUMENT, "no image has channel order %#x with type %#x",
                    image.order, image.channel_type);
    uint64_t row_bytes = image.width * pixel_bytes;
    if (!image.width || !image.height || !image.depth || image.width > INT32_MAX ||
        image.row_pitch < row_bytes || image.slice_rows < image.height)
        return fail(failure, INVALID_ARGUMENT, "the image is empty, or larger than its pitches");
    if ((image.address | image.row_pitch) & (pixel_bytes - 1))
        return fail(failure, INVALID_ARGUMENT,
                    "an image's address and pitch must be multiples of its pixel's %" PRIu64
                    " bytes",
                    pixel_bytes);
    uint64_t last_row = (image.depth - 1ULL) * image.slice_rows + image.height - 1;
    return scope->check_range(scope->data, image.address, 0, failure) &&
           scope->check_range(scope->data, image.address, last_row * image.row_pitch + row_bytes,
                              failure);
}

static bool check_arg(const struct job_scope *scope, const Xpud__Param *param, Xpud__Type type,
                      struct launch_arg *arg, struct failure *failure)
{
    bool is_address = arg->kind == XPUD__ARG_KIND__ARG_ADDRESS;
    if (is_address)
        arg->kind = XPUD__ARG_KIND__ARG_POINTER;
    if (!kind_fits(param->kind, arg->kind))
        return fail(failure, INVALID_ARGUMENT, "it takes %s, but got %s", kind_name(param->kind),
                    kind_name(arg->kind));
    if (arg->kind == XPUD__ARG_KIND__ARG_LOCAL)
        return arg->size > 0 || fail(failure, INVALID_ARGUMENT, "local memory cannot be empty");
    if (arg->kind == XPUD__ARG_KIND__ARG_POINTER)
        return check_pointer(scope, arg, is_address || param->unread, failure);
    if (param->kind == XPUD__ARG_KIND__ARG_IMAGE) {
        arg->kind = XPUD__ARG_KIND__ARG_IMAGE;
        return check_image(scope, arg, failure);
    }
    return check_value(param, type, arg, failure);
}

/* Cuts arg_data into the plan's arguments. */
static bool split_args(const Xpud__Launch *launch, struct launch_plan *plan,
                       struct failure *failure)
{
    size_t count = launch->n_arg_kinds;
    if (launch->n_arg_types != count || launch->n_arg_sizes != count)
        return fail(failure, INVALID_ARGUMENT, "the lists of arguments differ in length");
    if (count > LIMIT_ARGS || launch->arg_data.len > LIMIT_ARG_BYTES)
        return fail(failure, LIMIT, "a launch takes at most %d arguments of %d bytes together",
                    LIMIT_ARGS, LIMIT_ARG_BYTES);

    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        struct launch_arg *arg = &plan->args[i];
        *arg = (struct launch_arg){.kind = launch->arg_kinds[i], .size = launch->arg_sizes[i]};
        if (arg->kind == XPUD__ARG_KIND__ARG_LOCAL)
            continue;
        if (arg->size == 0 || arg->size > launch->arg_data.len - used)
            return fail(failure, INVALID_ARGUMENT, "argument %zu has no data", i + 1);
        arg->data = launch->arg_data.data + used;
        used += arg->size;
    }
    plan->arg_count = (uint32_t)count;
    return used == launch->arg_data.len ||
           fail(failure, INVALID_ARGUMENT, "there is more data than the arguments take");
}

static bool check_args(const struct job_scope *scope, const Xpud__Kernel *kernel,
                       const Xpud__Launch *launch, struct launch_plan *plan,
                       struct failure *failure)
{
    if (launch->n_arg_kinds != kernel->n_params)
        return fail_arg_count(kernel, launch->n_arg_kinds, failure);
    if (!split_args(launch, plan, failure))
        return false;

    uint64_t local_bytes = 0; /* with the padding between arguments, but none after the last */
    for (uint32_t i = 0; i < plan->arg_count; i++) {
        const Xpud__Param *param = kernel->params[i];
        if (!check_arg(scope, param, launch->arg_types[i], &plan->args[i], failure)) {
            failure_prefix(failure, "argument %u (%s%s%s)", i + 1, param->type_name,
                           param->name[0] ? " " : "", param->name);
            return false;
        }
        if (plan->args[i].kind == XPUD__ARG_KIND__ARG_LOCAL)
            local_bytes = round_up(local_bytes, LOCAL_ARG_ALIGNMENT) + plan->args[i].size;
    }

    if (local_bytes + kernel->local_bytes > scope->device->local_mem_size)
        return fail(failure, BAD_GEOMETRY,
                    "a work-group would need %" PRIu64 " bytes of local memory, but the device has "
                    "%" PRIu64,
                    local_bytes + kernel->local_bytes, scope->device->local_mem_size);
    plan->local_bytes = (uint32_t)round_up(local_bytes, LOCAL_ARG_ALIGNMENT);
    return true;
}

bool job_check_label(const char *label, struct failure *failure)
{
    char repaired[LIMIT_LABEL_BYTES + 1];
    if (strnlen(label, sizeof repaired) > LIMIT_LABEL_BYTES)
        return fail(failure, LIMIT, "a label is at most %d bytes long", LIMIT_LABEL_BYTES);
    text_copy(repaired, sizeof repaired, label);
    return strcmp(repaired, label) == 0 || fail(failure, INVALID_ARGUMENT, "a label must be UTF-8");
}

void job_name_kernel(const char *name, struct failure *failure)
{
    static const char word[] = "kernel ";
    const char *rest = failure->message + strlen(word);
    if (strncmp(failure->message, word, strlen(word)) != 0 ||
        strncmp(rest, name, strlen(name)) != 0)
        failure_prefix(failure, "kernel %s", name);
}

bool job_check_launch(const struct job_scope *scope, const Xpud__Kernel *kernel,
                      const Xpud__Launch *launch, struct launch_plan *plan, struct failure *failure)
{
    if (check_args(scope, kernel, launch, plan, failure) &&
        geometry_plan(scope->device, kernel, launch, plan, failure))
        return true;
    failure_prefix(failure, "kernel %.1000s", kernel->name);
    return false;
}

static bool check_side(const struct job_scope *scope, const char *what, uint64_t address,
                       uint64_t size, struct failure *failure)
{
    if (size == 0 || scope->check_range(scope->data, address, size, failure))
        return true;
    failure_prefix(failure, "%s", what);
    return false;
}

bool job_check_copy(const struct job_scope *scope, const Xpud__Copy *copy, struct failure *failure)
{
    if (!region_check(copy, failure))
        return false;
    struct region region = region_of_copy(copy);
    if (!check_side(scope, "the copy's destination", copy->destination,
                    region_extent(&region, &region.destination), failure) ||
        !check_side(scope, "the copy's source", copy->source,
                    region_extent(&region, &region.source), failure))
        return false;
    return !region_overlaps(&region) ||
           fail(failure, INVALID_ARGUMENT, "the copy's source and destination overlap");
}

bool job_check_fill(const struct job_scope *scope, const Xpud__Fill *fill, struct failure *failure)
{
    size_t width = fill->pattern.len;
    if (width == 0 || width > LIMIT_PATTERN_BYTES || (width & (width - 1)))
        return fail(failure, INVALID_ARGUMENT,
                    "a fill pattern has 1, 2, 4 ... %d bytes, but this one has %zu",
                    LIMIT_PATTERN_BYTES, width);
    if (!check_side(scope, "the fill's destination", fill->destination, fill->size, failure))
        return false;
    if (fill->destination % width || fill->size % width)
        return fail(failure, INVALID_ARGUMENT,
                    "a fill's address and size must be multiples of its pattern's %zu bytes",
                    width);
    return true;
}

bool job_names_counter_set(const Xpud__Job *job)
{
    return job->body_case == XPUD__JOB__BODY_SIGNAL ||
           (job->body_case == XPUD__JOB__BODY_WAIT_COUNTER && job->wait_counter->counters);
}

bool job_check_counter(uint32_t index, uint32_t count, struct failure *failure)
{
    return index < count || fail(failure, INVALID_ARGUMENT, "the set has counters 0 to %u, not %u",
                                 count - 1, index);
}
