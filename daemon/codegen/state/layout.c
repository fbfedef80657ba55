#include "daemon/codegen/state/layout.h"

#include <llvm-c/Target.h>
#include <stdlib.h>

#include "daemon/codegen/ir/portable.h"
#include "daemon/codegen/ir/value.h"
#include "daemon/compiler/base/signature.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/limits.h"

/* Every variable starts at a multiple of this. */
#define WORD_BYTES 8

/* Local variables belong to a work-group, and LLVM's own are notes for its passes. */
static bool is_program_scope(LLVMValueRef variable)
{
    const char *section = LLVMGetSection(variable);
    return !LLVMIsDeclaration(variable) && ir_space_of(variable) != SPIR_SPACE_LOCAL &&
           LLVMTypeIsSized(LLVMGlobalGetValueType(variable)) &&
           !span_starts(ir_name(variable), "llvm.") &&
           !(section && span_equals(span_of_text(section), "llvm.metadata"));
}

static bool is_writable(LLVMValueRef variable)
{
    return !LLVMIsGlobalConstant(variable) && ir_space_of(variable) != SPIR_SPACE_CONSTANT;
}

static uint64_t size_of(LLVMValueRef variable)
{
    return LLVMABISizeOfType(LLVMGetModuleDataLayout(LLVMGetGlobalParent(variable)),
                             LLVMGlobalGetValueType(variable));
}

struct reference_search {
    LLVMValueRef variable;   /* the one whose address is followed */
    struct ir_table visits;  /* for a constant: the variable that last led to it */
    struct ir_table holders; /* the variables whose initial values hold an address */
    struct ir_table passed;  /* the holders that have been followed */
    bool may_have_cycle;
};

/* Follows an address into the initial values that hold it. False when out of memory. */
static bool follow(struct reference_search *search, LLVMValueRef value, unsigned depth)
{
    IR_FOR_EACH_USE (use, value) {
        LLVMValueRef user = LLVMGetUser(use);
        if (LLVMIsAGlobalVariable(user)) {
            search->may_have_cycle |= ir_table_get(&search->passed, user) != NULL;
            if (!ir_table_set(&search->holders, user, user))
                return false;
        } else if (LLVMIsConstant(user) && depth < CONSTANT_MAX_DEPTH &&
                   ir_table_get(&search->visits, user) != search->variable) {
            if (!ir_table_set(&search->visits, user, search->variable) ||
                !follow(search, user, depth + 1))
                return false;
        }
    }
    return true;
}

/* In every cycle, some holder of an address has that of itself, or of a later holder. */
static bool find_cycle(LLVMModuleRef module, bool *may_have_cycle)
{
    struct reference_search search = {0};
    bool ok = true;
    IR_FOR_EACH_VARIABLE (variable, module) {
        search.variable = variable;
        ok = ok && follow(&search, variable, 0);
    }
    ir_table_fini(&search.visits);
    IR_FOR_EACH_VARIABLE (variable, module) {
        search.variable = variable;
        if (ok && is_program_scope(variable) && ir_table_get(&search.holders, variable))
            ok = ir_table_set(&search.passed, variable, variable) && follow(&search, variable, 0);
    }
    *may_have_cycle = search.may_have_cycle;
    ir_table_fini(&search.visits);
    ir_table_fini(&search.holders);
    ir_table_fini(&search.passed);
    return ok;
}

static size_t count_state(LLVMModuleRef module, bool may_have_cycle)
{
    size_t count = 0;
    uint64_t bytes = 0;
    bool has_state = may_have_cycle;
    IR_FOR_EACH_VARIABLE (variable, module) {
        if (!is_program_scope(variable))
            continue;
        count++;
        bytes += size_of(variable);
        has_state |= is_writable(variable) || bytes > STATE_SHARED_CONSTANT_BYTES;
    }
    return has_state ? count : 0;
}

static bool add_variable(struct variable_layout *layout, LLVMValueRef variable,
                         struct failure *failure)
{
    LLVMTargetDataRef sizes = LLVMGetModuleDataLayout(LLVMGetGlobalParent(variable));
    struct span name = ir_plain_name(ir_name(variable));
    uint64_t bytes = size_of(variable);
    uint64_t alignment = LLVMABIAlignmentOfType(sizes, LLVMGlobalGetValueType(variable));
    alignment = MAX(alignment, LLVMGetAlignment(variable));
    if (bytes > LIMIT_VARIABLE_BYTES)
        return fail(failure, LIMIT, "the variable '%.*s' is larger than the limit of %s",
                    SPAN_ARGS(name), text_bytes(LIMIT_VARIABLE_BYTES).text);
    if (alignment > SLAB_UNIT_BYTES)
        return fail(failure, LIMIT,
                    "the alignment of the variable '%.*s' is not a power of two of at most %s",
                    SPAN_ARGS(name), text_bytes(SLAB_UNIT_BYTES).text);
    uint64_t offset = round_up(layout->bytes, MAX(alignment, WORD_BYTES));
    struct variable_place *place = &layout->places[layout->count++];
    *place = (struct variable_place){variable, offset, bytes};
    layout->bytes = offset + MAX(bytes, 1);
    return ir_table_set(&layout->by_variable, variable, place) || fail_no_memory(failure);
}

bool variable_layout_init(struct variable_layout *layout, LLVMModuleRef module,
                          struct failure *failure)
{
    *layout = (struct variable_layout){0};
    bool may_have_cycle;
    if (!find_cycle(module, &may_have_cycle))
        return fail_no_memory(failure);
    size_t count = count_state(module, may_have_cycle);
    if (count == 0)
        return true;
    layout->places = calloc(count, sizeof *layout->places);
    if (!layout->places)
        return fail_no_memory(failure);
    IR_FOR_EACH_VARIABLE (variable, module) {
        if (is_program_scope(variable) && !add_variable(layout, variable, failure))
            return false;
    }
    return true;
}

const struct variable_place *variable_layout_find(const struct variable_layout *layout,
                                                  LLVMValueRef variable)
{
    return ir_table_get(&layout->by_variable, variable);
}

static int compare_with_place(const void *key, const void *element)
{
    uint64_t offset = *(const uint64_t *)key;
    const struct variable_place *place = element;
    return offset < place->offset ? -1 : offset - place->offset >= place->bytes;
}

const struct variable_place *variable_layout_at(const struct variable_layout *layout,
                                                uint64_t offset)
{
    if (layout->count == 0)
        return NULL;
    return bsearch(&offset, layout->places, layout->count, sizeof *layout->places,
                   compare_with_place);
}

void variable_layout_fini(struct variable_layout *layout)
{
    free(layout->places);
    ir_table_fini(&layout->by_variable);
}
