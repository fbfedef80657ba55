/*
 * An entry point must list the built-in variables that it reaches, and from SPIR-V 1.4 on all
 * global ones. LLVM's translator leaves some out, and a link makes a kernel reach more.
 */
#pragma once

#include "daemon/code/spirv.h"

/* Adds what each list lacks. It is safe on a module that has not been validated. */
bool spirv_complete_interfaces(struct blob *module, struct failure *failure);
