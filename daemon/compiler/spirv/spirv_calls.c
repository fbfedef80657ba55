#include "daemon/compiler/spirv/spirv_calls.h"

#include <spirv/unified1/OpenCL.std.h>
#include <stdlib.h>

#include "daemon/compiler/base/signature.h"
#include "daemon/compiler/spirv/spirv_asserts.h"

/* A function in the walk of the call graph, which keeps its stack here. */
struct function_visit {
    uint32_t at; /* the instruction that the walk has reached in it; 0 before it has come */
    uint32_t caller;
    bool finished;
    bool prints;
};

/* A built-in function may still come from the library. If not, only its callers' kernels fail. */
static bool may_be_built_in(struct span symbol)
{
    return span_starts(symbol, "_Z") || span_starts(symbol, "__") || span_starts(symbol, "llvm.");
}

static bool check_defined(const struct spirv_index *index, uint32_t id, const char *what,
                          struct failure *failure)
{
    struct spirv_id known = spirv_id(index, id);
    struct span symbol = spirv_symbol(index, id);
    if (!known.import || known.marks & MARK_BUILT_IN || may_be_built_in(symbol))
        return true;
    struct span name = symbol_plain_name(symbol);
    return fail(failure, BUILD_FAILED, "the %s %.*s is used but not defined", what,
                SPAN_ARGS(name));
}

/* A call that the walk cannot follow counts, or its text could reach another queue. */
static bool may_print(const struct spirv_index *index, struct instruction i)
{
    if (i.opcode == SpvOpFunctionPointerCallINTEL || i.opcode == SpvOpEnqueueKernel)
        return true;
    if (i.opcode == SpvOpFunctionCall)
        return spirv_is_assert_handler(index, instruction_word(i, 3));
    return i.opcode == SpvOpExtInst && instruction_word(i, 4) == OpenCLstd_Printf &&
           span_equals(instruction_string(spirv_definition(index, instruction_word(i, 3)), 2),
                       "OpenCL.std");
}

/* Returns the next function that this one calls, or 0 at its end. */
static uint32_t next_callee(const struct spirv_index *index, struct function_visit *visit)
{
    const struct spirv *spirv = index->spirv;
    struct instruction i = spirv_next(spirv, spirv_at(spirv, visit->at));
    for (; i.size && i.opcode != SpvOpFunction; i = spirv_next(spirv, i)) {
        visit->prints |= may_print(index, i);
        uint32_t callee = i.opcode == SpvOpFunctionCall ? instruction_word(i, 3) : 0;
        if (spirv_definition(index, callee).opcode == SpvOpFunction) {
            visit->at = i.at;
            return callee;
        }
    }
    return 0;
}

static bool fail_recursion(const struct spirv_index *index, uint32_t function,
                           struct failure *failure)
{
    struct span name = symbol_plain_name(spirv_name(index, function));
    return fail(failure, BUILD_FAILED, "%s%.*s is recursive, which OpenCL does not allow",
                name.size ? "the function " : "a function", SPAN_ARGS(name));
}

static bool walk(struct spirv_index *index, struct function_visit *visits, uint32_t function,
                 struct failure *failure)
{
    if (spirv_definition(index, function).opcode != SpvOpFunction || visits[function].finished)
        return true;
    visits[function].at = spirv_id(index, function).definition;
    while (function) {
        uint32_t callee = next_callee(index, &visits[function]);
        if (!callee) {
            struct function_visit *visit = &visits[function];
            visit->finished = true;
            if (visit->prints)
                index->ids[function].marks |= MARK_PRINTS;
            function = visit->caller;
            visits[function].prints |= visit->prints;
        } else if (!visits[callee].at) {
            if (!check_defined(index, callee, "function", failure))
                return false;
            visits[callee] = (struct function_visit){.at = spirv_id(index, callee).definition,
                                                     .caller = function};
            function = callee;
        } else if (!visits[callee].finished) {
            return fail_recursion(index, callee, failure);
        } else {
            visits[function].prints |= visits[callee].prints;
        }
    }
    return true;
}

bool spirv_follow_calls(struct spirv_index *index, struct failure *failure)
{
    const struct spirv *spirv = index->spirv;
    struct function_visit *visits = calloc(spirv->id_bound, sizeof *visits);
    bool ok = visits || fail_no_memory(failure);
    for (struct instruction i = spirv_first(spirv); ok && i.size; i = spirv_next(spirv, i)) {
        uint32_t id = instruction_word(i, 2);
        if (i.opcode == SpvOpVariable)
            ok = check_defined(index, id, "variable", failure);
        else if (i.opcode == SpvOpFunction && !spirv_id(index, id).import)
            ok = walk(index, visits, id, failure);
    }
    free(visits);
    return ok;
}
