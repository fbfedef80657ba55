#include "daemon/compiler/base/signature.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xpud.h>

#include "proto/base/file.h"
#include "proto/base/image.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/limits.h"

Xpud__CompiledModule *signatures_new(struct failure *failure)
{
    Xpud__CompiledModule *list = malloc(sizeof *list);
    if (list)
        xpud__compiled_module__init(list);
    else
        fail_no_memory(failure);
    return list;
}

/* Valid UTF-8 of at most `limit` bytes, or NULL. */
static char *copy_text(struct span text, size_t limit)
{
    char *copy = strndup(text.start, MIN(text.size, limit));
    if (copy)
        text_repair_utf8(copy);
    return copy;
}

Xpud__Kernel *signatures_find(const Xpud__CompiledModule *list, struct span name)
{
    for (size_t i = 0; i < list->n_kernels; i++) {
        if (span_equals(name, list->kernels[i]->name))
            return list->kernels[i];
    }
    return NULL;
}

static bool check_new_kernel(const Xpud__CompiledModule *list, struct span name,
                             struct failure *failure)
{
    if (list->n_kernels == LIMIT_KERNELS)
        return fail(failure, LIMIT, "it has more than the limit of %d kernels", LIMIT_KERNELS);
    if (name.size > LIMIT_KERNEL_NAME_BYTES)
        return fail(failure, LIMIT,
                    "the name of the kernel %.40s... is longer than the limit of %d bytes",
                    name.start, LIMIT_KERNEL_NAME_BYTES);
    if (name.size == 0)
        return fail(failure, BAD_MODULE, "a kernel has no name");
    return !signatures_find(list, name) ||
           fail(failure, BAD_MODULE, "it has two kernels named %.*s", SPAN_ARGS(name));
}

static bool append_kernel(Xpud__CompiledModule *list, struct span name, struct failure *failure)
{
    Xpud__Kernel **kernels = reallocarray(list->kernels, list->n_kernels + 1, sizeof *kernels);
    if (!kernels)
        return fail_no_memory(failure);
    list->kernels = kernels;
    Xpud__Kernel *kernel = malloc(sizeof *kernel);
    if (!kernel)
        return fail_no_memory(failure);
    xpud__kernel__init(kernel);
    kernel->name = copy_text(name, LIMIT_KERNEL_NAME_BYTES);
    if (!kernel->name) {
        free(kernel);
        return fail_no_memory(failure);
    }
    kernels[list->n_kernels++] = kernel;
    return span_equals(name, kernel->name) ||
           fail(failure, BAD_MODULE, "the name of the kernel %.1000s is not UTF-8", kernel->name);
}

Xpud__Kernel *signatures_add_kernel(Xpud__CompiledModule *list, struct span name,
                                    struct failure *failure)
{
    if (!check_new_kernel(list, name, failure) || !append_kernel(list, name, failure))
        return NULL;
    return list->kernels[list->n_kernels - 1];
}

static bool check_new_param(const Xpud__Kernel *kernel, const Xpud__Param *param,
                            struct failure *failure)
{
    uint64_t bytes = param->size;
    for (size_t i = 0; i < kernel->n_params; i++)
        bytes += kernel->params[i]->size;
    if (kernel->n_params == LIMIT_ARGS)
        return fail(failure, LIMIT, "kernel %.1000s has more than the limit of %d parameters",
                    kernel->name, LIMIT_ARGS);
    return bytes <= LIMIT_ARG_BYTES ||
           fail(failure, LIMIT,
                "the parameters of kernel %.1000s take more than the limit of %d bytes",
                kernel->name, LIMIT_ARG_BYTES);
}

bool signature_add_param(Xpud__Kernel *kernel, const Xpud__Param *param, struct span name,
                         struct span type_name, struct failure *failure)
{
    if (!check_new_param(kernel, param, failure))
        return false;
    Xpud__Param **params = reallocarray(kernel->params, kernel->n_params + 1, sizeof *params);
    if (!params)
        return fail_no_memory(failure);
    kernel->params = params;
    Xpud__Param *copy = malloc(sizeof *copy);
    if (!copy)
        return fail_no_memory(failure);
    *copy = *param;
    copy->name = copy_text(name, LIMIT_NAME_BYTES);
    copy->type_name = copy_text(type_name, LIMIT_NAME_BYTES);
    params[kernel->n_params++] = copy;
    return (copy->name && copy->type_name) || fail_no_memory(failure);
}

bool signature_describe_handle(Xpud__Param *param, struct span spelling, struct span access)
{
    static const struct {
        const char *spelling;
        uint32_t qualifiers;
    } images[] = {
        {"image1d_t", XPUD_PARAM_IMAGE_1D},
        {"image1d_array_t", XPUD_PARAM_IMAGE_1D | XPUD_PARAM_IMAGE_ARRAY},
        {"image1d_buffer_t", XPUD_PARAM_IMAGE_1D | XPUD_PARAM_IMAGE_BUFFER},
        {"image2d_t", XPUD_PARAM_IMAGE_2D},
        {"image2d_array_t", XPUD_PARAM_IMAGE_2D | XPUD_PARAM_IMAGE_ARRAY},
        {"image3d_t", XPUD_PARAM_IMAGE_3D},
    };
    for (size_t i = 0; i < LENGTH(images); i++) {
        if (!span_equals(spelling, images[i].spelling))
            continue;
        param->kind = XPUD__ARG_KIND__ARG_IMAGE;
        param->size = sizeof(struct image_descriptor);
        param->lanes = 1;
        param->qualifiers = images[i].qualifiers |
                            (span_contains(access, "read") ? XPUD_PARAM_IMAGE_READ : 0) |
                            (span_contains(access, "write") ? XPUD_PARAM_IMAGE_WRITE : 0);
        return true;
    }
    if (!span_equals(spelling, "sampler_t"))
        return false;
    param->kind = XPUD__ARG_KIND__ARG_SAMPLER;
    param->size = sizeof(uint32_t);
    param->lanes = 1;
    return true;
}

bool signature_is_pointer(const Xpud__Param *param)
{
    return param->kind == XPUD__ARG_KIND__ARG_POINTER || param->kind == XPUD__ARG_KIND__ARG_LOCAL;
}

bool signature_require_group(Xpud__Kernel *kernel, const uint32_t size[3], struct failure *failure)
{
    if (!size[0] || !size[1] || !size[2])
        return fail(failure, BAD_MODULE, "kernel %.1000s requires a work-group with no work-items",
                    kernel->name);
    uint32_t *copy = reallocarray(kernel->required_group, 3, sizeof *copy);
    if (!copy)
        return fail_no_memory(failure);
    memcpy(copy, size, 3 * sizeof *copy);
    kernel->required_group = copy;
    kernel->n_required_group = 3;
    return true;
}

bool signature_set_failure(Xpud__Kernel *kernel, const struct failure *reason,
                           struct failure *failure)
{
    struct failure named = *reason;
    char name[LIMIT_KERNEL_NAME_BYTES + sizeof "kernel "];
    snprintf(name, sizeof name, "kernel %.1000s", kernel->name);
    if (!strstr(named.message, name))
        failure_prefix(&named, "%s", name);
    text_repair_utf8(named.message);
    Xpud__Failure message = failure_to_message(&named);
    message_free(kernel->failure);
    kernel->failure = message_copy(&message.base);
    return kernel->failure || fail_no_memory(failure);
}

bool signatures_check(const Xpud__CompiledModule *list, struct failure *failure)
{
    return list->n_kernels > 0 || fail(failure, BAD_MODULE, "it has no kernel");
}

struct span symbol_plain_name(struct span symbol)
{
    struct span rest = symbol;
    size_t length = 0;
    span_skip(&rest, SYMBOL_OWN_OVERLOAD);
    if (span_skip(&rest, "_Z")) {
        span_skip(&rest, "L"); /* static */
        struct span digits = span_take_while(&rest, char_is_digit);
        for (size_t i = 0; i < MIN(digits.size, 4); i++)
            length = 10 * length + (size_t)(digits.start[i] - '0');
    }
    return length ? span_take(&rest, length) : span_take(&symbol, LIMIT_NAME_BYTES);
}
