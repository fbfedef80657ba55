#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/job/type.h"

void fuzz_report(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: broken invariant: %s\n", file, line, condition);
    abort();
}

void fuzz_check_refusal(const struct failure *failure)
{
    require(failure->code != XPUD__CODE__OK && code_is_known(failure->code));
    require(failure->message[0] && memchr(failure->message, '\0', sizeof failure->message));
}

static bool is_text(const char *text, size_t limit)
{
    char repaired[LIMIT_KERNEL_NAME_BYTES + 1];
    text_copy(repaired, limit + 1, text);
    return strcmp(repaired, text) == 0;
}

static void check_param(const Xpud__Param *param)
{
    require(is_text(param->name, LIMIT_NAME_BYTES));
    require(param->type_name[0] && is_text(param->type_name, LIMIT_NAME_BYTES));
    require(param->type == XPUD__TYPE__TYPE_UNKNOWN || type_info(param->type));
    require(param->lanes >= 1);
    if (param->kind == XPUD__ARG_KIND__ARG_VALUE)
        require(param->size > 0);
    else if (param->kind == XPUD__ARG_KIND__ARG_LOCAL)
        require(param->size == 0);
    else
        require(param->size == sizeof(uint64_t));
}

static void check_kernel(const Xpud__Kernel *kernel)
{
    require(kernel->name[0] && is_text(kernel->name, LIMIT_KERNEL_NAME_BYTES));
    require(kernel->n_required_group == 0 || kernel->n_required_group == 3);
    for (size_t i = 0; i < kernel->n_required_group; i++)
        require(kernel->required_group[i] > 0);
    uint64_t bytes = 0;
    for (size_t i = 0; i < kernel->n_params; i++) {
        check_param(kernel->params[i]);
        bytes += kernel->params[i]->size;
    }
    require(kernel->n_params <= LIMIT_ARGS && bytes <= LIMIT_ARG_BYTES);
}

void fuzz_check_signatures(const Xpud__CompiledModule *list)
{
    require(list->n_kernels <= LIMIT_KERNELS);
    for (size_t i = 0; i < list->n_kernels; i++) {
        check_kernel(list->kernels[i]);
        for (size_t j = 0; j < i; j++)
            require(strcmp(list->kernels[i]->name, list->kernels[j]->name) != 0);
    }
}

struct blob fuzz_copy(const void *data, size_t size)
{
    struct blob copy = {malloc(MAX(size, 1)), size};
    require(copy.data);
    memcpy(copy.data, data, size);
    return copy;
}
