#include "daemon/codegen/cpu/private_arrays.h"

#include <stdlib.h>

#include "daemon/codegen/cpu/layout.h"
#include "daemon/codegen/ir/value.h"
#include "proto/base/util.h"

/* Smaller variables stay apart, so that LLVM still knows that they do not overlap. */
#define MIN_MERGED_BYTES 1024

/* A variable is in use only at instructions from `first` to `last`, in the order of the flow. */
struct private_array {
    LLVMValueRef variable;
    const struct flow_value *first;
    const struct flow_value *last;
};

static bool is_marker(LLVMValueRef instruction, const char *name, LLVMValueRef variable)
{
    LLVMValueRef callee = ir_callee(instruction);
    return callee && span_starts(ir_name(callee), name) &&
           LLVMGetOperand(instruction, 1) == variable;
}

/* Follows the lifetime from an instruction to its end, or else into the block's successors. */
static void follow_lifetime(struct flow *flow, struct private_array *array,
                            const struct flow_value *at)
{
    array->first = array->first ? MIN(array->first, at) : at;
    while (!is_marker(at->instruction, "llvm.lifetime.end", array->variable) &&
           !LLVMIsATerminatorInst(at->instruction))
        at++;
    array->last = array->last ? MAX(array->last, at) : at;
    for (unsigned i = 0; LLVMIsATerminatorInst(at->instruction) && i < at->block->successor_count;
         i++)
        flow_add_to_walk(flow, at->block->successors[i]);
}

/* `first` is NULL if nothing marks the variable's lifetime. */
static struct private_array find_lifetime(struct flow *flow, LLVMValueRef variable)
{
    struct private_array array = {.variable = variable};
    flow_begin_walk(flow);
    IR_FOR_EACH_USE (use, variable) {
        const struct flow_value *user = flow_value_of(flow, LLVMGetUser(use));
        if (user && is_marker(user->instruction, "llvm.lifetime.start", variable))
            follow_lifetime(flow, &array, user);
    }
    for (size_t next = 0; next < flow->walk_length; next++)
        follow_lifetime(flow, &array,
                        flow_value_of(flow, LLVMGetFirstInstruction(flow->walk[next]->handle)));
    return array;
}

/* The larger variable stays. It moves to where `kept` was, which comes before the uses of both. */
static void merge(LLVMBuilderRef builder, struct private_array *kept,
                  const struct private_array *later)
{
    LLVMValueRef smaller = later->variable;
    if (layout_private_variable_bytes(smaller) > layout_private_variable_bytes(kept->variable)) {
        smaller = kept->variable;
        kept->variable = later->variable;
        LLVMPositionBuilderBefore(builder, smaller);
        LLVMInstructionRemoveFromParent(kept->variable);
        LLVMInsertIntoBuilder(builder, kept->variable);
    }
    LLVMSetAlignment(kept->variable,
                     MAX(LLVMGetAlignment(kept->variable), LLVMGetAlignment(smaller)));
    ir_replace(smaller, kept->variable);
    kept->first = MIN(kept->first, later->first);
    kept->last = MAX(kept->last, later->last);
}

static void merge_all(LLVMContextRef context, struct private_array *arrays, size_t count)
{
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    size_t kept_count = 0;
    for (const struct private_array *array = arrays; array < arrays + count; array++) {
        struct private_array *kept = arrays;
        while (kept < arrays + kept_count && kept->first <= array->last &&
               array->first <= kept->last)
            kept++;
        if (kept < arrays + kept_count)
            merge(builder, kept, array);
        else
            arrays[kept_count++] = *array;
    }
    LLVMDisposeBuilder(builder);
}

static bool is_large_variable(LLVMValueRef instruction)
{
    return LLVMIsAAllocaInst(instruction) && LLVMIsAConstantInt(LLVMGetOperand(instruction, 0)) &&
           layout_private_variable_bytes(instruction) >= MIN_MERGED_BYTES;
}

bool private_arrays_merge(LLVMValueRef function, struct failure *failure)
{
    LLVMValueRef start = ir_first_instruction(function);
    size_t count = 0;
    for (LLVMValueRef at = start; at; at = LLVMGetNextInstruction(at))
        count += is_large_variable(at);
    if (count < 2)
        return true;
    struct private_array *arrays = calloc(count, sizeof *arrays);
    if (!arrays)
        return fail_no_memory(failure);
    struct flow flow;
    bool ok = flow_init(&flow, function, failure);
    size_t marked = 0;
    for (LLVMValueRef at = start; ok && at && marked < count; at = LLVMGetNextInstruction(at)) {
        if (!is_large_variable(at))
            continue;
        arrays[marked] = find_lifetime(&flow, at);
        marked += arrays[marked].first != NULL;
    }
    merge_all(ir_context_of(function), arrays, marked);
    flow_fini(&flow);
    free(arrays);
    return ok;
}
