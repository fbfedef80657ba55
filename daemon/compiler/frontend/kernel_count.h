/* Counts a source's kernels without compiling it, so that too many can be refused quickly. */
#pragma once

#include "daemon/code/span.h"
#include "proto/xpud.pb-c.h"

/* Counts the word "kernel" in the source and its headers, also in comments and longer words. */
size_t kernel_count_mentions(const Xpud__ModuleSource *source);

/* Counts the definitions of kernels in the preprocessor's output. */
size_t kernel_count_definitions(struct span text);
