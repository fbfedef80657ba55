/*
 * Turns the public arguments of a launch into the protocol's Launch message, and checks it. The
 * message lives on the caller's stack, so that a launch allocates nothing.
 */
#pragma once

#include "client/lib/module/module.h"

/* A Launch, with room for its arrays. Never copy this struct, since `message` points into it. */
struct launch_message {
    Xpud__Launch message;
    uint64_t offset[3];
    uint32_t local[3];
    Xpud__ArgKind kinds[LIMIT_ARGS];
    Xpud__Type types[LIMIT_ARGS];
    uint32_t sizes[LIMIT_ARGS];
    uint8_t data[LIMIT_ARG_BYTES];
};

/*
 * Builds the message and checks it against `context`, taking the allocator's lock. The message
 * points to `range`. `options` may be NULL.
 */
bool launch_message_init(struct launch_message *launch, xpud_context *context,
                         const xpud_kernel *kernel, const xpud_range *range,
                         const xpud_launch_options *options, const xpud_arg *args, size_t arg_count,
                         struct failure *failure);

/*
 * Builds a copy of `original` in which argument `index` is `arg`, and checks it. The copy points
 * into `original`. Of the pointer arguments, only the new one is checked.
 */
bool launch_message_init_changed(struct launch_message *launch, xpud_context *context,
                                 const xpud_kernel *kernel, const Xpud__Launch *original,
                                 size_t index, const xpud_arg *arg, struct failure *failure);
