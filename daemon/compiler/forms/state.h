/*
 * Where a module's state lies. The state is its writable program-scope variables, and with them the
 * constant ones. Constants alone count as state if they are large, so that a quota is charged.
 */
#pragma once

#include "daemon/code/spirv.h"
#include "daemon/compiler/base/signature.h"

#define STATE_PARAM_NAME "xpud$state"

/* For code from codegen.so: if the module has state, adds the parameter for it to each kernel. */
bool state_add_parameters(const Xpud__CompiledModule *signatures, struct failure *failure);

/* Describes `bytes` of state that a driver creates with the code. With 0, there is no state. */
bool state_leave_in_code(Xpud__CompiledModule *signatures, uint64_t bytes, struct failure *failure);

/* Gives the size of a SPIR-V module's state. */
bool state_measure_spirv(const struct spirv *spirv, uint64_t *bytes, struct failure *failure);
