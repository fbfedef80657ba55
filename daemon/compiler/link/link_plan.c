#include "daemon/compiler/link/link_plan.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/compiler/base/signature.h"
#include "proto/base/util.h"

struct symbol {
    struct span name;
    struct instruction declaration;
    uint32_t id;
};

/* Sorted by name. */
struct symbols {
    struct symbol *all;
    size_t count;
};

uint32_t link_plan_word(const struct link_plan *plan, struct instruction i, uint32_t index)
{
    uint32_t word = instruction_word(i, index);
    if (index >= i.size || link_input_role(plan->input, i, index) == WORD_LITERAL)
        return word;
    return plan->ids[word].same_as ? plan->ids[word].same_as : word;
}

uint32_t link_plan_result(const struct link_plan *plan, struct instruction i)
{
    for (uint32_t index = 1; index < MIN(i.size, 3); index++) {
        if (link_input_role(plan->input, i, index) == WORD_RESULT)
            return i.words[index];
    }
    return 0;
}

struct instruction link_plan_function_type(const struct link_plan *plan, uint32_t function)
{
    struct instruction definition = spirv_definition(&plan->index, function);
    return spirv_definition(&plan->index, instruction_word(definition, 4));
}

/* ---- Merging ---- */

static bool is_mergeable(const struct link_plan *plan, struct instruction i)
{
    switch (i.opcode) {
    case SpvOpCapability:
    case SpvOpExtension:
    case SpvOpExtInstImport:
    case SpvOpMemoryModel:
        return true;
    case SpvOpVariable:
        return spirv_id(&plan->index, i.words[2]).marks & MARK_BUILT_IN;
    case SpvOpTypePointer: /* one to a struct may have been declared ahead */
        return spirv_definition(&plan->index, i.words[3]).opcode != SpvOpTypeStruct;
    case SpvOpTypeArray:
    case SpvOpTypeRuntimeArray:
    case SpvOpTypeStruct:
        return false;
    default:
        return i.opcode >= SpvOpTypeVoid && i.opcode <= SpvOpTypePipe;
    }
}

static bool are_alike(const struct link_plan *plan, struct instruction a, struct instruction b)
{
    if (a.words[0] != b.words[0])
        return false;
    for (uint32_t index = 1; index < a.size; index++) {
        if (link_input_role(plan->input, a, index) != WORD_RESULT &&
            link_plan_word(plan, a, index) != link_plan_word(plan, b, index))
            return false;
    }
    return a.opcode != SpvOpVariable || spirv_id(&plan->index, a.words[2]).built_in ==
                                            spirv_id(&plan->index, b.words[2]).built_in;
}

static bool merge(struct link_plan *plan, struct failure *failure)
{
    const struct spirv *spirv = &plan->input->spirv;
    uint32_t *kept = calloc(spirv->size, sizeof *kept);
    if (!kept)
        return fail_no_memory(failure);
    size_t count = 0;
    for (struct instruction i = spirv_first(spirv); i.size; i = spirv_next(spirv, i)) {
        if (!is_mergeable(plan, i))
            continue;
        size_t found = 0;
        while (found < count && !are_alike(plan, spirv_at(spirv, kept[found]), i))
            found++;
        if (found == count) {
            kept[count++] = i.at;
            continue;
        }
        plan->dropped[i.at] = true;
        plan->ids[link_plan_result(plan, i)].same_as =
            link_plan_result(plan, spirv_at(spirv, kept[found]));
    }
    free(kept);
    return true;
}

/* ---- Symbols ---- */

static bool has_linkage(struct instruction i, SpvLinkageType type)
{
    return i.opcode == SpvOpDecorate && i.words[2] == SpvDecorationLinkageAttributes &&
           i.words[i.size - 1] == type;
}

static bool is_export(UNUSED const struct link_plan *plan, struct instruction i)
{
    return has_linkage(i, SpvLinkageTypeExport) || has_linkage(i, SpvLinkageTypeLinkOnceODR);
}

static bool is_entry_point(UNUSED const struct link_plan *plan, struct instruction i)
{
    return i.opcode == SpvOpEntryPoint;
}

static bool is_global_name(const struct link_plan *plan, struct instruction i)
{
    struct instruction named = spirv_definition(&plan->index, instruction_word(i, 1));
    return i.opcode == SpvOpName &&
           (named.opcode == SpvOpFunction ||
            (named.opcode == SpvOpVariable && named.words[3] != SpvStorageClassFunction));
}

/* An overloaded function has the prefix only in the object that defines it. */
static struct symbol symbol_of(struct instruction i)
{
    struct span name = instruction_string(i, i.opcode == SpvOpName ? 2 : 3);
    span_skip(&name, SYMBOL_OWN_OVERLOAD);
    return (struct symbol){name, i, instruction_word(i, i.opcode == SpvOpEntryPoint ? 2 : 1)};
}

static int by_name(const void *left, const void *right)
{
    struct span a = ((const struct symbol *)left)->name;
    struct span b = ((const struct symbol *)right)->name;
    int order = memcmp(a.start, b.start, MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* LLVM's translator exports the functions that it writes for intrinsics, from each object. */
static bool is_copy(const struct symbol *symbol)
{
    return has_linkage(symbol->declaration, SpvLinkageTypeLinkOnceODR) ||
           span_starts(symbol->name, "spirv.");
}

/* Of the symbols of one name, a definition that must be the only one comes first. */
static int by_name_and_linkage(const void *left, const void *right)
{
    int order = by_name(left, right);
    return order ? order : is_copy(left) - is_copy(right);
}

static const struct symbol *symbols_find(const struct symbols *symbols, struct span name)
{
    const struct symbol key = {.name = name};
    return bsearch(&key, symbols->all, symbols->count, sizeof key, by_name);
}

static bool fail_for_pair(const struct link_plan *plan, const struct symbol *a,
                          const struct symbol *b, const char *trouble, struct failure *failure)
{
    bool in_order = a->declaration.at < b->declaration.at;
    struct span name = symbol_plain_name(a->name);
    return fail(failure, BUILD_FAILED, "%.*s %s in %.200s and in %.200s", SPAN_ARGS(name), trouble,
                link_input_origin(plan->input, (in_order ? a : b)->declaration),
                link_input_origin(plan->input, (in_order ? b : a)->declaration));
}

/* The caller frees `symbols->all`. */
static bool symbols_collect(const struct link_plan *plan,
                            bool (*wanted)(const struct link_plan *, struct instruction),
                            struct symbols *symbols, struct failure *failure)
{
    const struct spirv *spirv = &plan->input->spirv;
    struct buffer list = {0};
    for (struct instruction i = spirv_first(spirv); i.size; i = spirv_next(spirv, i)) {
        if (wanted(plan, i)) {
            struct symbol symbol = symbol_of(i);
            buffer_add(&list, span_of(&symbol, sizeof symbol));
        }
    }
    struct blob blob;
    if (!buffer_finish(&list, &blob, failure))
        return false;
    *symbols = (struct symbols){(struct symbol *)blob.data, blob.size / sizeof(struct symbol)};
    qsort(symbols->all, symbols->count, sizeof(struct symbol), by_name_and_linkage);
    return true;
}

static bool check_unique(const struct link_plan *plan, const struct symbols *symbols,
                         struct failure *failure)
{
    for (size_t i = 1; i < symbols->count; i++) {
        if (by_name(&symbols->all[i - 1], &symbols->all[i]) == 0)
            return fail_for_pair(plan, &symbols->all[i - 1], &symbols->all[i], "is defined twice,",
                                 failure);
    }
    return true;
}

/*
 * C++ defines a template or an inline function in every object that uses it. Of such definitions
 * only one stays exported. The other functions become private, and the other variables stand for
 * it.
 */
static void choose_among_copies(struct link_plan *plan, struct symbols *exports)
{
    size_t kept = 0;
    for (size_t i = 0; i < exports->count; i++) {
        struct symbol copy = exports->all[i];
        struct symbol *chosen = &exports->all[kept ? kept - 1 : 0];
        if (kept == 0 || by_name(chosen, &copy) != 0 || !is_copy(&copy)) {
            exports->all[kept++] = copy;
            continue;
        }
        plan->dropped[copy.declaration.at] = true;
        if (spirv_definition(&plan->index, copy.id).opcode == SpvOpVariable)
            plan->ids[copy.id].target = chosen->id;
    }
    exports->count = kept;
}

static bool can_cast(const struct link_plan *plan, uint32_t from, uint32_t to)
{
    struct instruction a = spirv_definition(&plan->index, from);
    struct instruction b = spirv_definition(&plan->index, to);
    return from == to || (a.opcode == SpvOpTypePointer && b.opcode == SpvOpTypePointer &&
                          a.words[2] == b.words[2]);
}

static bool can_stand_for(const struct link_plan *plan, uint32_t import, uint32_t export)
{
    struct instruction a = spirv_definition(&plan->index, import);
    struct instruction b = spirv_definition(&plan->index, export);
    if (a.opcode == SpvOpVariable && b.opcode == SpvOpVariable)
        return can_cast(plan, link_plan_word(plan, a, 1), link_plan_word(plan, b, 1));
    if (a.opcode != SpvOpFunction || b.opcode != SpvOpFunction)
        return false;
    a = link_plan_function_type(plan, import);
    b = link_plan_function_type(plan, export);
    bool fits = a.size == b.size;
    for (uint32_t index = 2; fits && index < a.size; index++)
        fits = can_cast(plan, link_plan_word(plan, a, index), link_plan_word(plan, b, index));
    return fits;
}

static bool resolve_import(struct link_plan *plan, const struct symbols *exports,
                           struct instruction i, struct failure *failure)
{
    struct symbol import = symbol_of(i);
    const struct symbol *export = symbols_find(exports, import.name);
    if (!export || spirv_id(&plan->index, import.id).marks & MARK_BUILT_IN)
        return true;
    plan->ids[import.id].target = export->id;
    return can_stand_for(plan, import.id, export->id) ||
           fail_for_pair(plan, &import, export, "has different types", failure);
}

static bool is_symbol(const struct symbols *symbols, const struct symbol *name)
{
    const struct symbol *found = symbols_find(symbols, name->name);
    return found && found->id == name->id;
}

/* LLVM's translator takes two functions of one name for the same, even if both are `static`. */
static bool find_clashes(struct link_plan *plan, const struct symbols *exports,
                         const struct symbols *kernels, struct failure *failure)
{
    struct symbols names = {0};
    if (!symbols_collect(plan, is_global_name, &names, failure))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        const struct symbol *name = &names.all[i];
        if (spirv_id(&plan->index, name->id).import || is_symbol(exports, name) ||
            is_symbol(kernels, name))
            continue;
        plan->ids[name->id].renamed = (i > 0 && by_name(name - 1, name) == 0) ||
                                      (i + 1 < names.count && by_name(name, name + 1) == 0) ||
                                      symbols_find(exports, name->name) ||
                                      symbols_find(kernels, name->name);
    }
    free(names.all);
    return true;
}

static bool resolve(struct link_plan *plan, struct failure *failure)
{
    const struct spirv *spirv = &plan->input->spirv;
    struct symbols exports = {0};
    struct symbols kernels = {0};
    bool ok = symbols_collect(plan, is_export, &exports, failure) &&
              symbols_collect(plan, is_entry_point, &kernels, failure);
    if (ok)
        choose_among_copies(plan, &exports);
    ok = ok && check_unique(plan, &exports, failure) && check_unique(plan, &kernels, failure) &&
         find_clashes(plan, &exports, &kernels, failure);
    for (struct instruction i = spirv_first(spirv); ok && i.size; i = spirv_next(spirv, i)) {
        if (has_linkage(i, SpvLinkageTypeImport))
            ok = resolve_import(plan, &exports, i, failure);
    }
    free(exports.all);
    free(kernels.all);
    return ok;
}

bool link_plan_init(struct link_plan *plan, const struct link_input *input, struct failure *failure)
{
    *plan = (struct link_plan){
        .input = input,
        .ids = calloc(input->spirv.id_bound, sizeof *plan->ids),
        .dropped = calloc(input->spirv.size, sizeof *plan->dropped),
    };
    if (!plan->ids || !plan->dropped)
        return fail_no_memory(failure);
    return spirv_index_init(&plan->index, &input->spirv, failure) && merge(plan, failure) &&
           resolve(plan, failure);
}

void link_plan_fini(struct link_plan *plan)
{
    spirv_index_fini(&plan->index);
    free(plan->ids);
    free(plan->dropped);
}
