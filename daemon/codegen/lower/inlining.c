#include "daemon/codegen/lower/inlining.h"

#include <stdlib.h>

#include "daemon/codegen/ir/calls.h"
#include "daemon/codegen/ir/spaces.h"
#include "daemon/codegen/lower/symbols.h"

/* A few functions that each call the next twice would otherwise use up the host's memory. */
#define MAX_INLINED_INSTRUCTIONS (1U << 23)

/* What is known of a function, with all that it calls. */
struct function_needs {
    bool needs_kernel;
    bool synchronizes; /* it waits for other work-items, or orders memory for them */
    uint64_t size;     /* in instructions, after inlining */
};

static bool is_inlined(LLVMValueRef function)
{
    return ir_attribute(function, IR_FUNCTION, "alwaysinline");
}

/* Of what a function is by itself, apart from any body. */
static struct function_needs own_needs(LLVMValueRef function)
{
    struct span name = ir_name(function);
    bool is_primitive = span_starts(name, PRIMITIVE_PREFIX);
    return (struct function_needs){
        .needs_kernel =
            is_primitive || (LLVMIsDeclaration(function) && !LLVMGetIntrinsicID(function)),
        .synchronizes = ir_attribute(function, IR_FUNCTION, "convergent") ||
                        (is_primitive && !ir_touches_no_memory(function)),
    };
}

static void mark_users(const struct ir_table *needs, LLVMValueRef value)
{
    IR_FOR_EACH_USE (use, value) {
        LLVMValueRef user = LLVMGetUser(use);
        if (LLVMIsAInstruction(user))
            ((struct function_needs *)ir_table_get(needs, ir_function_of(user)))->needs_kernel =
                true;
        else if (!LLVMIsAGlobalValue(user))
            mark_users(needs, user);
    }
}

static void add_callees(const struct ir_table *table, LLVMValueRef function,
                        struct function_needs *needs)
{
    IR_FOR_EACH_INSTRUCTION (instruction, function) {
        LLVMValueRef callee = ir_callee(instruction);
        needs->size++;
        needs->synchronizes |= ir_is_assembly(instruction);
        if (!callee)
            continue;
        const struct function_needs *known = ir_table_get(table, callee);
        struct function_needs called = known ? *known : own_needs(callee);
        needs->needs_kernel |= called.needs_kernel;
        needs->synchronizes |= called.synchronizes;
        needs->size += is_inlined(callee) ? called.size : 0;
    }
}

/*
 * To LLVM, `restrict` says that no call can touch the memory, so it would keep values in registers
 * across a barrier behind which other work-items change them.
 */
static void mark_synchronizing(LLVMValueRef function)
{
    ir_add_attribute(function, IR_FUNCTION, "convergent", 0);
    for (unsigned i = 1; i <= LLVMCountParams(function); i++)
        ir_remove_attribute(function, i, "noalias");
}

static bool mark_function(const struct ir_table *table, LLVMValueRef function,
                          struct failure *failure)
{
    struct function_needs *needs = ir_table_get(table, function);
    add_callees(table, function, needs);
    if (needs->size > MAX_INLINED_INSTRUCTIONS) {
        struct span name = ir_plain_name(ir_name(function));
        return fail(failure, LIMIT,
                    "the function %.*s, with what must be inlined into it, has more than the limit "
                    "of %u instructions",
                    SPAN_ARGS(name), MAX_INLINED_INSTRUCTIONS);
    }
    if (needs->synchronizes)
        mark_synchronizing(function);
    if (needs->needs_kernel || needs->synchronizes) {
        ir_remove_attribute(function, IR_FUNCTION, "noinline");
        ir_add_attribute(function, IR_FUNCTION, "alwaysinline", 0);
    }
    return true;
}

static bool mark_in_order(LLVMModuleRef module, const struct ir_call_order *order,
                          struct failure *failure)
{
    struct function_needs *needs = calloc(order->count + 1, sizeof *needs);
    struct ir_table table = {0};
    bool ok = needs;
    for (size_t i = 0; ok && i < order->count; i++) {
        needs[i] = own_needs(order->functions[i]);
        ok = ir_table_set(&table, order->functions[i], &needs[i]);
    }
    ok = ok || fail_no_memory(failure);
    IR_FOR_EACH_VARIABLE (variable, module) {
        if (ok && ir_space_of(variable) == LOWERED_SPACE_LOCAL)
            mark_users(&table, variable);
    }
    for (size_t i = 0; ok && i < order->count; i++)
        ok = mark_function(&table, order->functions[i], failure);
    ir_table_fini(&table);
    free(needs);
    return ok;
}

bool inlining_mark(LLVMModuleRef module, struct failure *failure)
{
    struct ir_call_order order;
    bool ok = ir_order_calls(module, &order, failure) && mark_in_order(module, &order, failure);
    free(order.functions);
    return ok;
}
