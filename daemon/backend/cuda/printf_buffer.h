/* Sizes the driver's buffer for what kernels print, so that one job's text always fits. */
#pragma once

#include "daemon/backend/backend.h"

/*
 * Enlarges the buffer if one of `kernels` may print; other workers are spared the memory. Call it
 * before loading the module, since the size is fixed once a kernel has printed. Any thread may
 * call.
 */
bool printf_buffer_prepare(Xpud__Kernel *const *kernels, size_t kernel_count,
                           struct failure *failure);
