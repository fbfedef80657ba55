/* Compiles SPIR-V to a driver's native code, loads that, and prepares its kernels for launches. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/level_zero/context.h"

struct level_zero_module;

/*
 * Compiles SPIR-V to a native image. `*log` becomes the driver's messages, from malloc, or NULL;
 * also on failure.
 */
bool level_zero_module_compile(const struct level_zero_context *context, const struct blob *spirv,
                               struct blob *image, char **log, struct failure *failure);

/* Loads a native image, and fills in the limits of each of `kernels`. */
struct level_zero_module *level_zero_module_new(const struct level_zero_context *context,
                                                const struct blob *image, Xpud__Kernel **kernels,
                                                size_t kernel_count, struct failure *failure);
void level_zero_module_free(struct level_zero_module *module);

/*
 * Sets a kernel's group size, offset and arguments, which the driver copies when the kernel is
 * appended to a list. All queues share the kernel, so this is for the queue thread only.
 */
ze_kernel_handle_t level_zero_module_prepare_launch(struct level_zero_module *module,
                                                    uint32_t index, const struct launch_plan *plan,
                                                    struct failure *failure);
