/*
 * Decides what stands for each function and variable in a lowered module. LLVM's C API cannot
 * change a value's type, so the module starts empty, and what the kernels reach is copied into it.
 * A symbol is declared here when it is first met, and waits in a list for its body or its initial
 * value.
 */
#pragma once

#include "daemon/codegen/ir/value.h"
#include "daemon/codegen/lower/library.h"
#include "daemon/codegen/state/layout.h"

/* Functions that are declared only until their callers have been inlined into the kernels. */
#define SYMBOL_STATE "lower$state"    /* gives the address of the state */
#define SYMBOL_PRINTF "lower$printf"  /* takes a generic format */
#define SYMBOL_MISSING "lower$lacks$" /* goes before the name of what nothing defines */

#define SYMBOL_PRINT PRIMITIVE_PREFIX "print"

/* A symbol whose body or initial value has yet to be copied. */
struct pending_symbol {
    struct origin *origin;
    LLVMValueRef source;
    LLVMValueRef copy;
};

struct symbols {
    LLVMModuleRef module; /* the lowered one */
    struct library *library;
    struct variable_layout state;
    struct origin origins[ORIGIN_COUNT];
    struct ir_table copies; /* of functions and variables, by their sources */
    struct buffer pending;  /* a stack of struct pending_symbol */
    bool takes_ptx;         /* as in struct lower_target */
    struct failure *failure;
};

/* The following four return NULL on failure. */

/* Declares the function that a target turns into a kernel. Calls of the kernel get another copy. */
LLVMValueRef symbols_add_kernel(struct symbols *symbols, LLVMValueRef kernel,
                                const Xpud__Kernel *signature);

/* The result may take generic pointers where `function` takes others. */
LLVMValueRef symbols_function(struct symbols *symbols, struct origin *origin,
                              LLVMValueRef function);

/* The built-in function that takes one or two floating-point values of a type, and gives one. */
LLVMValueRef symbols_maths_function(struct symbols *symbols, const char *name, LLVMTypeRef type,
                                    unsigned count);

/* For a variable that is not part of the state. The result is in local or global memory. */
LLVMValueRef symbols_variable(struct symbols *symbols, struct origin *origin,
                              LLVMValueRef variable);

/* False if there is none. */
bool symbols_take_pending(struct symbols *symbols, struct pending_symbol *next);

/*
 * Gives a call or a function the attributes that say how `function` takes its arguments. `origin`
 * is NULL if `function` is in the lowered module.
 */
void symbols_copy_convention(struct origin *origin, LLVMValueRef function, LLVMValueRef to);
