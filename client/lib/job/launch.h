/* A launch in the protocol's form, made from the public API's arguments. */
#pragma once

#include "client/lib/module/module.h"

/* Never copied, since `message` points into it. */
struct launch {
    Xpud__Launch message;
    uint64_t offset[3];
    uint32_t local[3];
    Xpud__ArgKind kinds[LIMIT_ARGS];
    Xpud__Type types[LIMIT_ARGS];
    uint32_t sizes[LIMIT_ARGS];
    uint8_t data[LIMIT_ARG_BYTES];
};

/*
 * Each of these two checks the result for `context`, whose lock it takes. It points to `range`.
 * `options` may be NULL.
 */
bool launch_init(struct launch *launch, xpud_context *context, const xpud_kernel *kernel,
                 const xpud_range *range, const xpud_launch_options *options, const xpud_arg *args,
                 size_t arg_count, struct failure *failure);

/* Like `original`, to which it points, but for one argument. No other pointer is checked. */
bool launch_init_changed(struct launch *launch, xpud_context *context, const xpud_kernel *kernel,
                         const Xpud__Launch *original, size_t index, const xpud_arg *arg,
                         struct failure *failure);
