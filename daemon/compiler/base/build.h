/* What the steps of one compilation share: a temporary folder, and the log that the user gets. */
#pragma once

#include "daemon/code/buffer.h"
#include "daemon/tools/scratch.h"

struct build_context {
    const struct scratch *scratch;
    struct buffer log;
    struct blob toolchain; /* see toolchain.h; empty until a cache is used */
};

/* Adds a tool's or a driver's messages, without temporary paths or LLVM's stack dumps. */
void build_log(struct build_context *build, struct span messages);

void build_warn(struct build_context *build, const char *sentence);

/* The log as valid UTF-8 of at most LIMIT_BUILD_LOG_BYTES, valid until the next call on `build`. */
const char *build_log_text(struct build_context *build);

/*
 * Runs a tool on something that xpud made or validated. Its messages are logged only if it fails,
 * and the sentence then starts with `purpose`, as in "cannot translate to SPIR-V".
 */
bool build_step(struct build_context *build, const char *purpose, const char *const *argv,
                const struct blob *input, struct blob *output, struct failure *failure);

void build_fini(struct build_context *build);
