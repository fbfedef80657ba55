/* Has PoCL turn SPIR-V into a native binary. It blocks, and any thread may call it. */
#pragma once

#include "proto/base/file.h"

/*
 * Runs the translator, the compiler and the linker. `flags` may be NULL. If the compiler fails with
 * messages, `*log` gets them, and the caller frees them.
 */
bool compile_to_native(const uint8_t *spirv, size_t size, const char *flags, struct blob *native,
                       char **log, struct failure *failure);
