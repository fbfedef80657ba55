#include "daemon/compiler/jobs/cached_step.h"

#include <stdio.h>

#include "daemon/compiler/cache/toolchain.h"
#include "proto/base/text.h"

/* Trimming looks at every file, so it follows each large result and one in 16 of the others. */
#define LARGE_RESULT_BYTES (1U << 20)

bool cached_step_init(struct cached_step *step, struct build_context *build, enum cached_kind kind,
                      const ProtobufCMessage *input, const char *name, struct failure *failure)
{
    if (!build->toolchain.data && !toolchain_describe(&build->toolchain, failure))
        return false;
    const struct build_device *device = &build->device;
    char features[32];
    snprintf(features, sizeof features, "%d %d", device->kind, device->lacks_double);
    struct short_text uuid = text_uuid(device->uuid);
    const char *toolchain = (const char *)build->toolchain.data;
    const char *portable_words[] = {toolchain, name, features, NULL};
    const char *device_words[] = {toolchain, name, features, uuid.text, device->version, NULL};
    const struct cache portable = {build->cache_dir, "spirv", CACHE_LIMIT_PORTABLE_BYTES,
                                   CACHE_LIMIT_FILES};
    const struct cache modules = {build->cache_dir, "modules", CACHE_LIMIT_BYTES,
                                  CACHE_LIMIT_FILES};
    *step = (struct cached_step){
        .build = build,
        .cache = kind == CACHED_PORTABLE ? portable : modules,
        .key = cache_key(input, kind == CACHED_PORTABLE ? portable_words : device_words),
        .log_start = build->log.blob.size,
    };
    return true;
}

bool cached_step_load(const struct cached_step *step, struct blob *result)
{
    return cache_load(&step->cache, &step->key, result, &step->build->log);
}

bool cached_step_begin(const struct cached_step *step, struct failure *failure)
{
    step->build->missed_cache = true;
    return !step->build->only_cached || fail(failure, NOT_READY, "it is not cached");
}

void cached_step_store(const struct cached_step *step, const struct blob *result)
{
    struct span log = span_of_text(build_log_text(step->build));
    span_take(&log, step->log_start);
    if (step->build->log.failed)
        return;
    cache_store(&step->cache, &step->key, result, log);
    if (result->size >= LARGE_RESULT_BYTES || step->key.name[0] == '0')
        cache_trim(&step->cache);
}
