/*
 * One step of a build whose result is cached, with what it logs. The key covers the step's input,
 * the toolchain, and whatever the result depends on of the build's device.
 */
#pragma once

#include "daemon/compiler/base/build.h"
#include "daemon/compiler/cache/cache.h"

enum cached_kind {
    CACHED_PORTABLE,    /* it depends only on the macros of the device's features */
    CACHED_DEVICE_CODE, /* it depends on the device and its driver */
};

struct cached_step {
    struct build_context *build;
    struct cache cache;
    struct cache_key key;
    size_t log_start;
};

/* `name` tells apart the steps that have the same input. `input` may be NULL. */
bool cached_step_init(struct cached_step *step, struct build_context *build, enum cached_kind kind,
                      const ProtobufCMessage *input, const char *name, struct failure *failure);

/* On a hit, gives the result, and logs again what the step logged. */
bool cached_step_load(const struct cached_step *step, struct blob *result);

/* Comes before the step's work. It fails with NOT_READY if the build may only use the cache. */
bool cached_step_begin(const struct cached_step *step, struct failure *failure);

void cached_step_store(const struct cached_step *step, const struct blob *result);
