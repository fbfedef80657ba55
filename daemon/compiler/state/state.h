/*
 * Separates a module's state from its code, so that one loaded copy of the code serves every load
 * of the module. The state is the writable program-scope variables, and with them the constant
 * ones, whose addresses the state may hold for longer than the code stays in one place. Constants
 * alone count as state if they are large, so that a quota is charged for them.
 *
 * The variables move to one block of global memory, and each kernel gets the block's address as
 * one more parameter. state_layout.c chooses their places, state_values.c works out what the block
 * starts with, and state_rewrite.c changes the code.
 */
#pragma once

#include "daemon/compiler/base/signature.h"
#include "proto/base/file.h"

#define STATE_PARAM_NAME "xpud$state"

/*
 * `spirv` is validated, and `signatures` is what spirv_read found in it. If the module has state,
 * this describes it in `signatures`, adds the parameter to each, and gives the new SPIR-V.
 * Otherwise `code` stays empty.
 */
bool state_separate(struct blob *spirv, Xpud__CompiledModule *signatures, struct blob *code,
                    struct failure *failure);

/*
 * Describes state that is part of the code, as in hand-written PTX. It undoes what state_separate
 * did to `signatures`.
 */
bool state_leave_in_code(Xpud__CompiledModule *signatures, uint64_t bytes, struct failure *failure);
