/* What the steps of one compilation share: its settings, a temporary folder, and the user's log. */
#pragma once

#include "daemon/code/buffer.h"
#include "daemon/tools/scratch.h"
#include "daemon/tools/tool.h"
#include "proto/limits.h"

enum device_kind {
    DEVICE_ANY, /* for a bundle, and for a binary that names no driver */
    DEVICE_CPU,
    DEVICE_NVIDIA,
    DEVICE_INTEL,
};

struct build_device {
    enum device_kind kind;
    bool lacks_double;
    const char *driver;
    uint8_t uuid[UUID_BYTES];
    const char *version; /* of its driver */
};

struct build_context {
    struct build_device device;
    const char *cache_dir;
    bool only_cached;              /* what the cache lacks is not made */
    const struct scratch *scratch; /* NULL with only_cached */
    struct buffer log;
    struct blob toolchain; /* see toolchain.h; empty until a cache is used */
    bool missed_cache;
    struct waiting_tool clang; /* see opencl_preload */
};

/* Adds a tool's or a driver's messages, without temporary paths or LLVM's stack dumps. */
void build_log(struct build_context *build, struct span messages);

void build_warn(struct build_context *build, const char *sentence);

/* Takes back what was logged since the log had `size` bytes. */
void build_cut_log(struct build_context *build, size_t size);

/* The log as valid UTF-8 of at most LIMIT_BUILD_LOG_BYTES, valid until the next call on `build`. */
const char *build_log_text(struct build_context *build);

/*
 * Runs a tool on something that xpud made or validated. Its messages are logged only if it fails,
 * and the sentence then starts with `purpose`, as in "cannot translate to SPIR-V".
 */
bool build_step(struct build_context *build, const char *purpose, const char *const *argv,
                const struct blob *input, struct blob *output, struct failure *failure);

void build_fini(struct build_context *build);
