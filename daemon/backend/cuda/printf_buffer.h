/* Sizes the driver's buffer for what kernels print, so that one job's text always fits. */
#pragma once

#include "daemon/backend/backend.h"

/*
 * Before a module is loaded, since the size is fixed once a kernel has printed. It does nothing
 * unless one of the kernels may print, which spares other workers the memory. Any thread may call.
 */
bool printf_buffer_prepare(Xpud__Kernel *const *kernels, size_t kernel_count,
                           struct failure *failure);
