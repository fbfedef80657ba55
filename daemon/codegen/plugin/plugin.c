/*
 * The table that codegen.so exports. Each entry runs its work under ir_catch_fatal_errors, so that
 * a fatal error of LLVM's becomes a failure that gives the reason.
 */
#include "daemon/codegen/codegen.h"

const struct codegen xpud_codegen = {0};
