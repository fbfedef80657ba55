/* Runs the compiler process on the kernels that come with xpud, as the supervisor would. */
#pragma once

#include "daemon/tools/compile.pb-c.h"

/* Free the result with message_free. */
Xpud__CompiledModule *builtin_compile(const char *driver, const Xpud__Device *device);
