#include "daemon/codegen/ir/calls.h"

#include <stdlib.h>

#include "daemon/codegen/ir/table.h"
#include "daemon/codegen/ir/value.h"

/* A function in the walk of the call graph, which keeps its stack here. */
struct call_visit {
    LLVMValueRef function;
    LLVMValueRef next; /* the instruction to look at, or NULL at the end */
    struct call_visit *caller;
    bool started;
    bool finished;
};

static struct call_visit *start_visit(struct call_visit *visit, struct call_visit *caller)
{
    visit->next = ir_first_instruction(visit->function);
    visit->caller = caller;
    visit->started = true;
    return visit;
}

static bool walk(const struct ir_table *visits, struct call_visit *root,
                 struct ir_call_order *order, struct failure *failure)
{
    for (struct call_visit *visit = start_visit(root, NULL); visit;) {
        if (!visit->next) {
            visit->finished = true;
            order->functions[order->count++] = visit->function;
            visit = visit->caller;
            continue;
        }
        LLVMValueRef function = ir_callee(visit->next);
        struct call_visit *callee = function ? ir_table_get(visits, function) : NULL;
        visit->next = ir_next_instruction(visit->next);
        if (!callee || callee->finished)
            continue;
        if (callee->started) {
            struct span name = ir_plain_name(ir_name(function));
            return fail(failure, BUILD_FAILED, "%s%.*s is recursive, which OpenCL does not allow",
                        name.size ? "the function " : "a function", SPAN_ARGS(name));
        }
        visit = start_visit(callee, visit);
    }
    return true;
}

bool ir_order_calls(LLVMModuleRef module, struct ir_call_order *order, struct failure *failure)
{
    size_t count = 0;
    IR_FOR_EACH_FUNCTION (function, module)
        count++;
    *order = (struct ir_call_order){.functions = calloc(count + 1, sizeof(LLVMValueRef))};
    struct call_visit *visits = calloc(count + 1, sizeof *visits);
    struct ir_table by_function = {0};
    bool ok = order->functions && visits;
    count = 0;
    IR_FOR_EACH_FUNCTION (function, module) {
        if (ok && LLVMGetFirstBasicBlock(function)) {
            visits[count].function = function;
            ok = ir_table_set(&by_function, function, &visits[count++]);
        }
    }
    ok = ok || fail_no_memory(failure);
    for (size_t i = 0; ok && i < count; i++)
        ok = visits[i].started || walk(&by_function, &visits[i], order, failure);
    ir_table_fini(&by_function);
    free(visits);
    return ok;
}
