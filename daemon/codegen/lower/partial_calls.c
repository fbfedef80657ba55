#include "daemon/codegen/lower/partial_calls.h"

#include <stdlib.h>

#include "daemon/codegen/ir/value.h"
#include "proto/base/util.h"

enum callers {
    CALLERS_UNKNOWN, /* it is none of these built-in functions */
    CALLERS_ALL,     /* all items must call it, though it is made of shuffles */
    CALLERS_SOME,
    CALLERS_COUNTED, /* some may call it, and its result depends on which */
};

/* The first match counts. */
static const struct {
    const char *start;
    enum callers callers;
} built_ins[] = {
    {"sub_group_non_uniform_", CALLERS_COUNTED},
    {"sub_group_ballot", CALLERS_COUNTED},
    {"sub_group_elect", CALLERS_COUNTED},
    {"sub_group_broadcast_first", CALLERS_COUNTED},
    {"sub_group_clustered_", CALLERS_COUNTED},
    {"sub_group_shuffle", CALLERS_SOME},
    {"sub_group_broadcast", CALLERS_ALL},
    {"sub_group_reduce_", CALLERS_ALL},
    {"sub_group_scan_", CALLERS_ALL},
    {"work_group_reduce_", CALLERS_ALL},
    {"work_group_scan_", CALLERS_ALL},
};

static enum callers callers_of(LLVMValueRef function)
{
    if (!span_starts(ir_name(function), IR_OWN_PREFIX "_Z"))
        return CALLERS_UNKNOWN;
    for (size_t i = 0; i < LENGTH(built_ins); i++) {
        if (span_starts(ir_plain_name(ir_name(function)), built_ins[i].start))
            return built_ins[i].callers;
    }
    return CALLERS_UNKNOWN;
}

bool block_calls_any(LLVMBasicBlockRef block, const struct ir_table *functions)
{
    for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i)) {
        if (ir_callee(i) && ir_table_get(functions, ir_callee(i)))
            return true;
    }
    return false;
}

static bool note_function(struct ir_table *table, LLVMValueRef function, enum callers least)
{
    enum callers callers = callers_of(function);
    bool belongs = callers >= least;
    IR_FOR_EACH_BLOCK (block, function)
        belongs = belongs || (callers == CALLERS_UNKNOWN && block_calls_any(block, table));
    return !belongs || ir_table_set(table, function, function);
}

bool partial_calls_find(LLVMModuleRef module, struct partial_calls *calls, struct failure *failure)
{
    *calls = (struct partial_calls){0};
    if (!ir_order_calls(module, &calls->order, failure))
        return false;
    for (size_t i = 0; i < calls->order.count; i++) {
        if (!note_function(&calls->non_uniform, calls->order.functions[i], CALLERS_COUNTED) ||
            !note_function(&calls->partial, calls->order.functions[i], CALLERS_SOME))
            return fail_no_memory(failure);
    }
    return true;
}

void partial_calls_fini(struct partial_calls *calls)
{
    free(calls->order.functions);
    ir_table_fini(&calls->non_uniform);
    ir_table_fini(&calls->partial);
}
