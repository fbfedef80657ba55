/*
 * Short forms of what passes do all the time with LLVM's C API: walking over a module, and asking
 * about names, calls, attributes and metadata.
 */
#pragma once

#include <llvm-c/Core.h>

#include "daemon/code/span.h"

/* In each of these loops the body may delete the current item, but not the one after it. */
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name that the loop declares
#define IR_FOR_EACH(type, item, first, next)                                \
    for (type item = (first), item##_next = item ? next(item) : NULL; item; \
         item = item##_next, item##_next = item ? next(item) : NULL)
// NOLINTEND(bugprone-macro-parentheses)

#define IR_FOR_EACH_FUNCTION(function, module) \
    IR_FOR_EACH(LLVMValueRef, function, LLVMGetFirstFunction(module), LLVMGetNextFunction)
#define IR_FOR_EACH_VARIABLE(variable, module) \
    IR_FOR_EACH(LLVMValueRef, variable, LLVMGetFirstGlobal(module), LLVMGetNextGlobal)
#define IR_FOR_EACH_BLOCK(block, function) \
    IR_FOR_EACH(LLVMBasicBlockRef, block, LLVMGetFirstBasicBlock(function), LLVMGetNextBasicBlock)
#define IR_FOR_EACH_INSTRUCTION(instruction, function) \
    IR_FOR_EACH(LLVMValueRef, instruction, ir_first_instruction(function), ir_next_instruction)
#define IR_FOR_EACH_USE(use, value) \
    IR_FOR_EACH(LLVMUseRef, use, LLVMGetFirstUse(value), LLVMGetNextUse)

/* These two walk over all blocks of a function, and give NULL at its end. */
LLVMValueRef ir_first_instruction(LLVMValueRef function);
LLVMValueRef ir_next_instruction(LLVMValueRef instruction);

LLVMValueRef ir_function_of(LLVMValueRef instruction);
LLVMContextRef ir_context_of(LLVMValueRef value);

/* Replaces every use of an instruction, and deletes it. */
void ir_replace(LLVMValueRef instruction, LLVMValueRef replacement);

/* ---- Names ---- */

/* A value's name, which is followed by a NUL. */
struct span ir_name(LLVMValueRef value);
void ir_set_name(LLVMValueRef value, const char *name);

/* Names a value `prefix` and `rest`, which may be part of its name. False when out of memory. */
bool ir_rename(LLVMValueRef value, const char *prefix, struct span rest);

/* The shared passes put this before a program's names, so that none means anything to a target. */
#define IR_OWN_PREFIX "xpud$"

/* The name that a source has for a symbol, for messages: "sin" for "_Z3sinf". */
struct span ir_plain_name(struct span symbol);

/* ---- Types and constants ---- */

bool ir_is_pointer(LLVMTypeRef type);

/* Whether a type is an integer of another width than 1, 8, 16, 32 or 64 bits. */
bool ir_is_odd_integer(LLVMTypeRef type);

/* The address space of a value that is a pointer. */
unsigned ir_space_of(LLVMValueRef pointer);

LLVMValueRef ir_int32(LLVMContextRef context, uint32_t number);
LLVMValueRef ir_int64(LLVMContextRef context, uint64_t number);

/* ---- Calls ---- */

/* The function that an instruction calls directly, or NULL. */
LLVMValueRef ir_callee(LLVMValueRef instruction);

/* Whether an instruction is an `asm` statement. */
bool ir_is_assembly(LLVMValueRef instruction);

bool ir_is_kernel(LLVMValueRef function);

/* Finds a function, or declares it with this type. */
LLVMValueRef ir_declare(LLVMModuleRef module, const char *name, LLVMTypeRef type);

LLVMValueRef ir_call(LLVMBuilderRef builder, LLVMValueRef function, LLVMValueRef *arguments,
                     unsigned count);

/* Calls an intrinsic. `name` has no type suffixes: `overloads` are the types that they stand for.
 */
LLVMValueRef ir_call_intrinsic(LLVMBuilderRef builder, const char *name, LLVMTypeRef *overloads,
                               size_t overload_count, LLVMValueRef *arguments, unsigned count);

/* ---- Attributes ---- */

/*
 * `owner` is a function or a call. `index` is IR_FUNCTION, LLVMAttributeReturnIndex, or 1 more than
 * the number of a parameter. `name` is one of LLVM's own attributes, such as "convergent".
 */
#define IR_FUNCTION ((LLVMAttributeIndex)LLVMAttributeFunctionIndex)

/* NULL if the owner does not have the attribute. */
LLVMAttributeRef ir_attribute(LLVMValueRef owner, LLVMAttributeIndex index, const char *name);

/* `number` is 0 for an attribute that takes none. */
void ir_add_attribute(LLVMValueRef owner, LLVMAttributeIndex index, const char *name,
                      uint64_t number);

/* For the attributes that take a type, such as "byval". */
void ir_add_type_attribute(LLVMValueRef owner, LLVMAttributeIndex index, const char *name,
                           LLVMTypeRef type);

void ir_remove_attribute(LLVMValueRef owner, LLVMAttributeIndex index, const char *name);

/* The value of a function's attribute of the form "key"="value". Empty if it has none. */
struct span ir_text_attribute(LLVMValueRef function, const char *key);

/* Whether a function is declared to read and write no memory, which LLVM 16 spells anew. */
bool ir_touches_no_memory(LLVMValueRef function);
void ir_set_touches_no_memory(LLVMValueRef function);

/* ---- Metadata ---- */

/* The node that is attached to a function or a variable under this name, or NULL. */
LLVMValueRef ir_metadata(LLVMValueRef global, const char *name);

/* An operand of a node: a constant, a string or a node. NULL if `node` is NULL or too short. */
LLVMValueRef ir_metadata_operand(LLVMValueRef node, unsigned index);

/* An operand that is a string. Empty if it is anything else. */
struct span ir_metadata_text(LLVMValueRef node, unsigned index);

/* An operand that is an integer. False if it is anything else. */
bool ir_metadata_number(LLVMValueRef node, unsigned index, uint64_t *number);
